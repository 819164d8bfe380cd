package apiserver

import (
	"bufio"
	"cmp"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fission.local/fission/pkg/server/api"
)

func authorOf(r *http.Request, user api.User) api.Author {
	// What cannot be unescaped is left out.
	command, _ := url.QueryUnescape(r.Header.Get(api.CommandHeader))
	commit, _ := url.QueryUnescape(r.Header.Get(api.CommitHeader))
	return api.Author{User: user.Name, Command: Plain(command, 200), Commit: Plain(commit, 70)}
}

// Plain shortens a client's text to some bytes, and leaves only printable ASCII, as names have.
func Plain(text string, longest int) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text[:min(len(text), longest)])
}

// Record puts what the request has changed in the history. The keys are namespaces, or "" for the installation.
// The change has been made, so a failure is only logged; the entries are then saved with the next.
func (a Access) Record(changes map[string][]string) {
	if a.team.Record == nil || len(changes) == 0 {
		return
	}
	var entries []api.HistoryEntry
	for _, namespace := range slices.Sorted(maps.Keys(changes)) {
		entries = append(entries, api.HistoryEntry{Namespace: namespace, Author: a.Author, Changes: changes[namespace]})
	}
	if err := a.team.Record(entries...); err != nil {
		slog.Error("cannot save the history", "error", err)
	}
}

// deedOf is what the history says of a route's success, with its path's values in braces. It is "" for no entry.
// A route that writes and has no words in deeds gets its pattern, so that none goes unrecorded by oversight.
func deedOf(rule rule) string {
	if deed, worded := deeds()[rule.pattern]; worded || rule.credential != User || rule.verb != Write {
		return deed
	}
	return rule.pattern
}

// recording adds to the history before the caller hears of a success.
func recording(deed string, next http.Handler) http.Handler {
	value := regexp.MustCompile(`{\w+}`)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := &watchedAnswer{ResponseWriter: w, succeeded: func() {
			access := AccessOf(r.Context())
			text := value.ReplaceAllStringFunc(deed, func(name string) string {
				return cmp.Or(r.PathValue(strings.Trim(name, "{}")), "-")
			})
			access.Record(map[string][]string{access.Namespace: {text}})
		}}
		next.ServeHTTP(answer, r)
		answer.begin(http.StatusOK)
	})
}

// watchedAnswer calls succeeded as an answer begins, unless that is a refusal.
type watchedAnswer struct {
	http.ResponseWriter
	succeeded func()
	begun     sync.Once
}

func (a *watchedAnswer) begin(status int) {
	a.begun.Do(func() {
		if status < http.StatusBadRequest {
			a.succeeded()
		}
	})
}

func (a *watchedAnswer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (a *watchedAnswer) WriteHeader(status int) {
	if status != http.StatusContinue {
		a.begin(status)
	}
	a.ResponseWriter.WriteHeader(status)
}

func (a *watchedAnswer) Write(content []byte) (int, error) {
	a.begin(http.StatusOK)
	return a.ResponseWriter.Write(content)
}

func (a *watchedAnswer) FlushError() error {
	a.begin(http.StatusOK)
	return http.NewResponseController(a.ResponseWriter).Flush()
}

func (a *watchedAnswer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	a.begin(http.StatusSwitchingProtocols)
	return http.NewResponseController(a.ResponseWriter).Hijack()
}
