package logs

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// maxLines bounds what one reading of many functions' logs holds in memory.
const maxLines = 200_000

// position is how far a reader has come.
type position struct {
	rotated int
	offset  int64
}

// Read calls yield with the last lines that match and then, if asked to follow, with each batch of new ones until ctx
// ends, the function goes or yield returns false. An empty function or namespace means all. It fails only at once.
func (s *Store) Read(
	ctx context.Context, namespace, function string, options api.LogOptions, yield func([]api.LogLine) bool,
) error {
	return s.ReadAmong(ctx, func(string) bool { return true }, namespace, function, options, yield)
}

// ReadAmong is Read in which all namespaces are only those that are allowed.
func (s *Store) ReadAmong(
	ctx context.Context, allowed func(namespace string) bool, namespace, function string, options api.LogOptions,
	yield func([]api.LogLine) bool,
) error {
	f, err := newFilter(options)
	if err != nil {
		return web.Errorf(http.StatusBadRequest, "%v", err)
	}
	only, grown, positions := s.log(namespace, function), &s.grown, map[*log]position{}
	if only != nil {
		grown = &only.grown
	}
	for ; function == "" || only != nil && only == s.log(namespace, function); f.Tail = -1 {
		next, selected := grown.Next(), []*log{only}
		if only == nil {
			selected = s.logsIn(func(other string) bool { return (namespace == "" || namespace == other) && allowed(other) })
		}
		var lines []api.LogLine
		for _, l := range selected {
			at, known := positions[l]
			if !known {
				at.rotated = -1
			}
			lines, positions[l] = l.readFrom(at, &f, lines)
			if len(lines) > 2*maxLines {
				lines = newest(lines, f.Tail)
			}
		}
		if !yield(newest(lines, f.Tail)) || !options.Follow {
			break
		}
		select {
		case <-next:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

// newest sorts, since instances deliver their lines in batches and so those of two may be out of order.
func newest(lines []api.LogLine, tail int) []api.LogLine {
	slices.SortStableFunc(lines, func(a, b api.LogLine) int { return a.Time.Compare(b.Time) })
	if tail >= 0 {
		lines = lines[max(len(lines)-tail, 0):]
	}
	if len(lines) > maxLines {
		lines = lines[len(lines)-maxLines-1:]
		lines[0].Platform, lines[0].Level = true, api.LevelWarn
		lines[0].Text = fmt.Sprintf("fission: only the newest %d lines are shown; narrow the search", maxLines)
	}
	return lines
}

// readFrom appends the last lines that match. It holds the lock only to open the files, which a
// rotation then cannot take away.
func (l *log) readFrom(at position, f *filter, lines []api.LogLine) ([]api.LogLine, position) {
	var parts []io.Reader
	open := func(path string, from, to int64) *os.File {
		file, err := os.Open(path)
		if err == nil {
			parts = append(parts, io.NewSectionReader(file, from, to-from))
		}
		return file
	}
	l.mu.Lock()
	l.measure()
	end := position{l.rotated, l.size}
	if at.rotated < end.rotated-1 {
		at.offset = 0
	}
	if at.rotated != end.rotated {
		defer open(l.path+".old", at.offset, math.MaxInt64).Close()
		at.offset = 0
	}
	if at.offset < end.offset {
		defer open(l.path, at.offset, end.offset).Close()
	}
	l.mu.Unlock()
	var matching [][]byte
	for _, part := range parts {
		content, _ := io.ReadAll(part)
		for stored := range bytes.Lines(content) {
			if f.accepts(stored) {
				matching = append(matching, stored)
			}
		}
	}
	if f.Tail >= 0 {
		matching = matching[max(len(matching)-f.Tail, 0):]
	}
	for _, stored := range matching {
		var line api.LogLine
		if json.Unmarshal(stored, &line) == nil {
			line.Level = levelOf(line.Text, line.Level)
			lines = append(lines, line)
		}
	}
	return lines, end
}
