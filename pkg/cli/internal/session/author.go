package session

import (
	"context"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Author is what the server's history is told about this run.
type Author struct {
	// Command must hold no value that may be secret.
	Command string
	// Folder is where the code comes from, or "" for the working directory.
	Folder string

	mu     sync.Mutex
	commit string
	asked  time.Time
}

// Prepare asks git now, so that a request which follows at once need not wait for it.
func (a *Author) Prepare(ctx context.Context) { a.gitCommit(ctx) }

// gitCommit asks git again after a moment, since "fission dev" outlasts commits. It is "" outside a repository.
func (a *Author) gitCommit(ctx context.Context) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.asked) < 2*time.Second {
		return a.commit
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	git := exec.CommandContext(ctx, "git", "--no-optional-locks", "-c", "core.fsmonitor=false",
		"status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no", "--", ".")
	git.Dir = a.Folder
	status, _ := git.Output() // Without git or a repository there is no commit.
	a.commit, a.asked = "", time.Now()
	for line := range strings.Lines(string(status)) {
		if id, found := strings.CutPrefix(strings.TrimSpace(line), "# branch.oid "); found && id != "(initial)" {
			a.commit = id
		} else if !strings.HasPrefix(line, "#") && a.commit != "" {
			a.commit += "-dirty"
			break
		}
	}
	return a.commit
}

// signing adds the author to the requests that may change something.
type signing struct {
	next   http.RoundTripper
	author *Author
}

func (s signing) RoundTrip(request *http.Request) (*http.Response, error) {
	reads := request.Method == http.MethodGet && request.Header.Get("Upgrade") == ""
	// The headers of a call would reach its function.
	if reads || request.URL.Query().Has(string(api.DryRun)) || strings.Contains(request.URL.Path, "/v2/invoke/") {
		return s.next.RoundTrip(request)
	}
	request = request.Clone(request.Context())
	request.Header.Set(api.CommandHeader, url.QueryEscape(s.author.Command))
	request.Header.Set(api.CommitHeader, url.QueryEscape(s.author.gitCommit(request.Context())))
	return s.next.RoundTrip(request)
}
