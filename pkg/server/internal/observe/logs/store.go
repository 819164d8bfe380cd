// Package logs keeps what functions print, in two files of JSON lines for each function:
// the one being written, and the one before it.
package logs

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/workload"
)

// rememberedInstances bounds the instances of one function whose repeated lines are recognised.
const rememberedInstances = 1000

// Store holds the logs of the functions that exist.
type Store struct {
	dir       string
	fileBytes int64
	cache     *store.Cache
	// Export, if it is set before the first Append, gets each line once.
	Export func(api.LogLine)
	grown  notify.Signal

	mu   sync.Mutex
	logs map[api.Key]*log
}

type log struct {
	uid   types.UID // Of its function.
	path  string    // Of the current file. The earlier one has ".old" added.
	grown notify.Signal
	// download is set if the files are in a bucket.
	download func(*log)

	mu       sync.Mutex
	latest   map[string]time.Time // By instance. Nil until the files have been read.
	size     int64
	measured bool
	removed  bool
	rotated  int // How many times, since the server started.
	lost     workload.Losses
}

// New keeps up to maxBytes for each function under dir. Until ctx ends, a function's log goes when it does.
func New(ctx context.Context, dir string, maxBytes int64, cache *store.Cache) *Store {
	s := &Store{dir: filepath.Join(dir, "v1"), fileBytes: maxBytes / 2, cache: cache, logs: map[api.Key]*log{}}
	cache.OnChange(ctx, api.KindFunction, func(old, latest api.Object) {
		if old != nil && (latest == nil || latest.GetUID() != old.GetUID()) {
			s.log(old.GetNamespace(), old.GetName())
		}
	})
	s.findFiles()
	return s
}

// findFiles notes the logs that there are, and removes those of the functions that were deleted while no server ran.
func (s *Store) findFiles() {
	files, _ := fs.Glob(os.DirFS(s.dir), "*/*.log*")
	for _, file := range files {
		namespace, name := functionOf(file)
		if s.log(namespace, name) == nil {
			_ = os.Remove(filepath.Join(s.dir, file))
		}
	}
}

func functionOf(file string) (namespace, name string) {
	namespace, name, _ = strings.Cut(strings.TrimSuffix(strings.TrimSuffix(file, ".old"), ".log"), "/")
	return namespace, name
}

// log is nil for a function that does not exist, so no file path is made from unchecked text. It removes
// the log of a function that has gone, since a namesake may get here before the news of that.
func (s *Store) log(namespace, target string) *log {
	name := api.FunctionOf(target)
	key := api.Key{Kind: api.KindFunction, Namespace: namespace, Name: name}
	s.mu.Lock()
	defer s.mu.Unlock()
	fn := s.cache.Lookup(key)
	if l := s.logs[key]; l != nil && (fn == nil || fn.GetUID() != l.uid) {
		delete(s.logs, key)
		l.remove()
	}
	if s.logs[key] == nil && fn != nil {
		s.logs[key] = &log{uid: fn.GetUID(), path: s.path(key)}
	}
	return s.logs[key]
}

func (s *Store) logsIn(wanted func(namespace string) bool) (found []*log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, l := range s.logs {
		if wanted(key.Namespace) {
			found = append(found, l)
		}
	}
	return found
}

func (s *Store) path(key api.Key) string {
	return filepath.Join(s.dir, key.Namespace, key.Name+".log")
}

func (l *log) remove() {
	defer l.grown.Raise()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.removed = true
	_ = os.Remove(l.path)
	_ = os.Remove(l.path + ".old")
}

// Append is a driver.Logs. Lines that cannot be written, as on a full disk, are lost,
// and the log says so later.
func (s *Store) Append(lines []api.LogLine) {
	defer s.grown.Raise()
	for len(lines) > 0 {
		first := lines[0]
		count := slices.IndexFunc(lines, func(line api.LogLine) bool {
			return line.Namespace != first.Namespace || line.Function != first.Function
		})
		if count < 0 {
			count = len(lines)
		}
		if l := s.log(first.Namespace, first.Function); l != nil {
			l.append(lines[:count], s.fileBytes, s.Export)
		}
		lines = lines[count:]
	}
}

func (l *log) append(lines []api.LogLine, fileBytes int64, export func(api.LogLine)) {
	defer l.grown.Raise()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.removed {
		return
	}
	l.load()
	lines = slices.DeleteFunc(slices.Clone(lines), func(line api.LogLine) bool {
		return line.FunctionUID != "" && line.FunctionUID != string(l.uid) || !l.remember(line)
	})
	notices := l.lost.Notices("they could not be written to the server's disk")
	var text []byte
	var err error
	for _, line := range slices.Concat(notices, lines) {
		line.FunctionUID = ""
		encoded, _ := json.Marshal(line) // Only a time beyond the year 9999 fails.
		if l.size+int64(len(text)+len(encoded)) >= fileBytes {
			err = errors.Join(err, l.write(text), l.rotate())
			text = nil
		}
		text = append(append(text, encoded...), '\n')
		if export != nil {
			line.Level = levelOf(line.Text, line.Level)
			export(line)
		}
	}
	if err = errors.Join(err, l.write(text)); err == nil {
		l.lost = workload.Losses{}
	} else if l.lost.Add(lines...); len(notices) == 0 {
		slog.Warn("a function's output is being lost", "error", err)
	}
}

// remember reports whether a line is new.
func (l *log) remember(line api.LogLine) bool {
	if !line.Time.After(l.latest[line.Instance]) {
		return false
	}
	l.latest[line.Instance] = line.Time
	if len(l.latest) > 2*rememberedInstances {
		oldest := slices.SortedFunc(maps.Values(l.latest), time.Time.Compare)[rememberedInstances]
		maps.DeleteFunc(l.latest, func(_ string, latest time.Time) bool { return latest.Before(oldest) })
	}
	return true
}

// measure finds the end of what an earlier server wrote. After a crash, the next write replaces half a line.
func (l *log) measure() {
	if !l.measured {
		if l.download != nil {
			l.download(l)
		}
		content, _ := os.ReadFile(l.path)
		l.size, l.measured = int64(bytes.LastIndexByte(content, '\n')+1), true
	}
}

// load finds which lines an earlier server has stored.
func (l *log) load() {
	l.measure()
	if l.latest != nil {
		return
	}
	l.latest = map[string]time.Time{}
	for _, path := range []string{l.path + ".old", l.path} {
		content, _ := os.ReadFile(path)
		for stored := range bytes.Lines(content) {
			var line api.LogLine
			if json.Unmarshal(stored, &line) == nil {
				l.remember(line)
			}
		}
	}
}

func (l *log) write(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	if l.size == 0 {
		if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
			return err
		}
	}
	file, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(text, l.size); err == nil {
		l.size += int64(len(text))
	}
	return errors.Join(err, file.Close())
}

func (l *log) rotate() error {
	if err := os.Rename(l.path, l.path+".old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.size = 0
	l.rotated++
	return nil
}
