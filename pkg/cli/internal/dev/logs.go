package dev

import (
	"context"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// followLogs starts to show the output of each function that it does not show yet.
func (s *session) followLogs(ctx context.Context, directory *specdir.Directory) {
	for _, function := range specdir.Objects[*api.Function](directory) {
		if key := specdir.KeyOf(function); !s.followed[key] {
			s.followed[key] = true
			s.spawn(func() { s.followLog(ctx, key) })
		}
	}
}

// writer is an instance whose lines have been seen.
type writer struct {
	last time.Time
	// attempt is the one that was the latest when its first line came.
	attempt *attempt
}

func (w *writer) isNews(line api.LogLine) bool {
	if !line.Time.After(w.last) {
		return false
	}
	w.last = line.Time
	return !w.attempt.reports(line.Text)
}

// followLog starts a little way back, for the lines that were written while it was not connected.
func (s *session) followLog(ctx context.Context, function specdir.Key) {
	const linesBack = 200
	writers := map[string]*writer{}
	for again := true; again; again = pause(ctx) {
		client, err := s.Client(ctx)
		if err != nil {
			continue
		}
		for line, err := range client.Logs(ctx, function.Namespace, function.Name, api.LogOptions{Tail: linesBack, Follow: true}) {
			if err != nil {
				break
			}
			if writers[line.Instance] == nil {
				writers[line.Instance] = &writer{s.began, s.attempt.Load()}
			}
			if writers[line.Instance].isNews(line) {
				s.say("%s %s", term.Dim(function.Name+" │"), line.Text)
			}
		}
	}
}

// attempt is the loading of one save. An instance that fails it also logs why, which need not show twice.
type attempt struct {
	patience time.Time
	done     chan struct{}
	// failure is the lines of its error, once done is closed.
	failure []string
}

func (s *session) beginAttempt() *attempt {
	a := &attempt{patience: time.Now().Add(time.Second), done: make(chan struct{})}
	s.attempt.Store(a)
	return a
}

func (a *attempt) end(err error) {
	if err != nil {
		a.failure = strings.Split(err.Error(), "\n")
	}
	close(a.done)
}

// reports tells whether the attempt's error has this line. It waits briefly to find out.
func (a *attempt) reports(line string) bool {
	select {
	case <-a.done:
	case <-time.After(time.Until(a.patience)):
	}
	select {
	case <-a.done:
		return slices.Contains(a.failure, line)
	default:
		return false
	}
}
