package snapshot

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"

	"fission.local/fission/internal/version"
)

// Write streams a snapshot as a dump. The same snapshot always gives the same bytes.
func Write(ctx context.Context, to io.Writer, s *Snapshot, progress Progress) error {
	s.Sort()
	var head, objects bytes.Buffer
	if err := json.NewEncoder(&head).Encode(header{Format, version.Info().Version, s.Origin, s.Exposure}); err != nil {
		return err
	}
	for _, entry := range s.Entries {
		if err := json.NewEncoder(&objects).Encode(entry); err != nil {
			return err
		}
	}
	if err := CheckObjects(len(s.Entries), int64(objects.Len())); err != nil {
		return err
	}
	w := newWriter(to)
	if err := w.text(headerName, head.Bytes()); err != nil {
		return err
	}
	if err := w.text(objectsName, objects.Bytes()); err != nil {
		return err
	}
	if err := w.records(ctx, queuesName, s.Queues.content); err != nil {
		return err
	}
	if err := w.records(ctx, callsName, s.Calls.content); err != nil {
		return err
	}
	if err := w.records(ctx, runsName, s.Runs.content); err != nil {
		return err
	}
	if err := w.team(s.Team); err != nil {
		return err
	}
	ids := s.ContentIDs(s.Entries)
	for i, id := range ids {
		progress("archive %d of %d", i+1, len(ids))
		if err := w.archive(ctx, id, s.Archives[id]); err != nil {
			return fmt.Errorf("copying archive %s: %w", id, err)
		}
	}
	if err := w.data(ctx, s.Data, progress); err != nil {
		return err
	}
	if err := w.state(ctx, s.State); err != nil {
		return err
	}
	return w.finish()
}

type writer struct {
	buffer *bufio.Writer
	gzip   *gzip.Writer
	tar    *tar.Writer
	sums   []byte
}

func newWriter(to io.Writer) *writer {
	w := &writer{buffer: bufio.NewWriterSize(to, 256<<10)}
	// Most archives are zips, on which a higher level would only waste time.
	w.gzip, _ = gzip.NewWriterLevel(w.buffer, gzip.BestSpeed)
	w.tar = tar.NewWriter(w.gzip)
	return w
}

func (w *writer) member(name string, size int64, content io.Reader) (sum []byte, err error) {
	if err := w.tar.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600}); err != nil {
		return nil, err
	}
	digest := sha256.New()
	if _, err := io.Copy(io.MultiWriter(w.tar, digest), content); err != nil {
		return nil, err
	}
	sum = digest.Sum(nil)
	w.sums = append(w.sums, sumLine(sum, name)...)
	return sum, nil
}

func (w *writer) text(name string, text []byte) error {
	_, err := w.member(name, int64(len(text)), bytes.NewReader(text))
	return err
}

func (w *writer) records(ctx context.Context, name string, content Content) error {
	if content.Size == 0 {
		return nil
	}
	reader, err := content.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	_, err = w.member(name, content.Size, reader)
	return err
}

func (w *writer) archive(ctx context.Context, id string, content Content) error {
	reader, err := content.Open(ctx)
	if err != nil {
		return err
	}
	defer reader.Close()
	sum, err := w.member(archivePrefix+id, content.Size, reader)
	if err == nil && hex.EncodeToString(sum) != id {
		err = fmt.Errorf("its content arrived with the SHA-256 %x", sum)
	}
	return err
}

func (w *writer) finish() error {
	if err := w.text(sumsName, w.sums); err != nil {
		return err
	}
	for _, flush := range []func() error{w.tar.Close, w.gzip.Close, w.buffer.Flush} {
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}
