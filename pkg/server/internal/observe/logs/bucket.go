package logs

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/storage/bucket"
)

// uploadInterval bounds the lines that are lost with the controller's node. S3 charges for each upload.
const uploadInterval = 10 * time.Second

// mirror keeps a compressed copy of each of a Store's files in a bucket, under the file's own path.
type mirror struct {
	*Store
	bucket *bucket.Bucket
	// uploaded is how much of each log the bucket has.
	uploaded map[*log]position
}

// Mirror makes a bucket's logs those of a new Store, each to be downloaded when it is first used.
// The function that it returns uploads what changes until ctx ends, and then once more.
func (s *Store) Mirror(b *bucket.Bucket) (run func(ctx context.Context)) {
	m := &mirror{s, b.Folder("v1"), map[*log]position{}}
	objects, err := m.bucket.List()
	if err != nil {
		slog.Warn("earlier logs cannot be shown", "error", err)
	}
	for _, object := range objects {
		namespace, name := functionOf(strings.TrimSuffix(object.Name, ".gz"))
		if l := s.log(namespace, name); l != nil {
			l.download, m.uploaded[l] = m.download, position{}
		} else {
			_ = m.bucket.Remove(object.Name) // Its function has gone. If this fails, the next leader tries.
		}
	}
	return func(ctx context.Context) {
		for last := false; !last; {
			select {
			case <-time.After(uploadInterval):
			case <-ctx.Done():
				last = true
			}
			if err := m.upload(); err != nil {
				slog.Warn("logs are not reaching the bucket", "error", err)
			}
		}
	}
}

func (m *mirror) objectName(path string) string {
	return filepath.ToSlash(strings.TrimPrefix(path, m.dir+"/")) + ".gz"
}

// download needs the log's lock.
func (m *mirror) download(l *log) {
	for _, path := range []string{l.path + ".old", l.path} {
		content, err := m.bucket.Get(m.objectName(path))
		if err == nil {
			err = errors.Join(decompress(content, path), content.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			slog.Warn("a function's earlier log is lost", "error", err)
		}
	}
}

func decompress(content io.Reader, path string) error {
	reader, err := gzip.NewReader(content)
	if err != nil {
		return err
	}
	text, err := io.ReadAll(reader)
	return errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600))
}

func (m *mirror) upload() error {
	existing := m.logsIn(func(string) bool { return true })
	for l := range m.uploaded { // These come first, as a new function may have the name of one that was deleted.
		if !slices.Contains(existing, l) {
			err := errors.Join(m.bucket.Remove(m.objectName(l.path)), m.bucket.Remove(m.objectName(l.path+".old")))
			if err != nil {
				return err
			}
			delete(m.uploaded, l)
		}
	}
	for _, l := range existing {
		l.mu.Lock()
		now, written := position{l.rotated, l.size}, l.latest != nil
		l.mu.Unlock()
		if !written || now == m.uploaded[l] {
			continue
		}
		if now.rotated != m.uploaded[l].rotated {
			if err := m.uploadFile(l.path + ".old"); err != nil {
				return err
			}
		}
		if err := m.uploadFile(l.path); err != nil {
			return err
		}
		m.uploaded[l] = now
	}
	return nil
}

// uploadFile may read a file that is being written. A half line is then dropped by whoever downloads it.
func (m *mirror) uploadFile(path string) error {
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var compressed bytes.Buffer
	writer, _ := gzip.NewWriterLevel(&compressed, gzip.BestSpeed)
	_, _ = writer.Write(text)
	_ = writer.Close()
	return m.bucket.Put(m.objectName(path), compressed.Bytes())
}

// Upload puts the logs of a volume into a bucket, as Mirror would.
func Upload(dir string, b *bucket.Bucket) error {
	m := &mirror{Store: &Store{dir: filepath.Join(dir, "v1")}, bucket: b.Folder("v1")}
	files, err := fs.Glob(os.DirFS(m.dir), "*/*.log*")
	for _, file := range files {
		if err == nil {
			err = m.uploadFile(filepath.Join(m.dir, file))
		}
	}
	return err
}
