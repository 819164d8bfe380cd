package dev

import (
	"context"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/cli/internal/invoke"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// followLogs starts to show the output of each function that it does not show yet.
func (s *session) followLogs(ctx context.Context, directory *specdir.Directory) {
	for _, function := range specdir.Objects[*api.Function](directory) {
		if key := api.KeyOf(function); !s.followed[key] {
			s.followed[key] = true
			s.spawn(func() { s.followLog(ctx, key) })
		}
	}
}

// followLog starts a little way back, for the lines that the first load wrote.
func (s *session) followLog(ctx context.Context, function api.Key) {
	// attempts holds, for each instance, the attempt that was the latest when its first line came.
	attempts := map[string]*attempt{}
	for line, err := range invoke.FollowLog(ctx, s.Session, function.Namespace, function.Name, api.LogOptions{Tail: 200}) {
		if err != nil || !line.Time.After(s.began) {
			continue
		}
		if attempts[line.Instance] == nil {
			attempts[line.Instance] = s.attempt.Load()
		}
		// The output of a release command is shown with its save.
		if line.Process != api.ReleaseProcess && !attempts[line.Instance].reports(line.Text) {
			s.say("%s %s", term.Dim(function.Name+" │"), view.LogText(line))
		}
	}
}

// attempt is the loading of one save. An instance that fails it also logs why, which need not show twice.
type attempt struct {
	deadline time.Time
	done     chan struct{}
	// failure is the lines of its error, once done is closed.
	failure []string
}

func (s *session) beginAttempt() *attempt {
	a := &attempt{deadline: time.Now().Add(time.Second), done: make(chan struct{})}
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
	case <-time.After(time.Until(a.deadline)):
	}
	select {
	case <-a.done:
		return slices.ContainsFunc(a.failure, func(shown string) bool {
			return shown == line || strings.HasSuffix(shown, "): "+line) // The first follows the reason.
		})
	default:
		return false
	}
}
