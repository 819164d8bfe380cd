package logs

import (
	"context"
	"io"
	"math"
	"os"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// position is how far a reader has come.
type position struct {
	rotated int
	offset  int64
}

// Read calls yield with a function's last lines and then, if asked to follow, with each
// batch of new ones until ctx ends, the function goes or yield returns false.
func (s *Store) Read(
	ctx context.Context, namespace, function string, options api.LogOptions, yield func([]api.LogLine) bool,
) {
	l := s.log(namespace, function)
	for at := (position{rotated: -1}); l != nil && l == s.log(namespace, function); options.Tail = -1 {
		grown := l.grown.Next()
		var lines []api.LogLine
		at = l.readFrom(at, func(line api.LogLine) {
			if options.Pod == "" || options.Pod == line.Pod {
				lines = append(lines, line)
			}
			if options.Tail >= 0 && len(lines) > options.Tail {
				lines = lines[1:]
			}
		})
		// Instances deliver their lines in batches, so those of two may be out of order.
		slices.SortStableFunc(lines, func(a, b api.LogLine) int { return a.Time.Compare(b.Time) })
		if !yield(lines) || !options.Follow {
			return
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return
		}
	}
}

// readFrom holds the lock only to open the files, which a rotation then cannot take away.
func (l *log) readFrom(at position, yield func(api.LogLine)) position {
	var parts []io.Reader
	open := func(path string, from, to int64) *os.File {
		file, err := os.Open(path)
		if err == nil {
			parts = append(parts, io.NewSectionReader(file, from, to-from))
		}
		return file
	}
	l.mu.Lock()
	l.load()
	end := position{l.rotated, l.size}
	if at.rotated < end.rotated-1 {
		at.offset = 0
	}
	if at.rotated != end.rotated {
		defer open(l.path+".old", at.offset, math.MaxInt64).Close()
		at.offset = 0
	}
	defer open(l.path, at.offset, end.offset).Close()
	l.mu.Unlock()
	for _, part := range parts {
		eachLine(part, yield)
	}
	return end
}
