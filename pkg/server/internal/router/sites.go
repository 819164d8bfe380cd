package router

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/router/site"
	"fission.local/fission/pkg/server/internal/table"
)

// serveSite answers from the files of a function that is a site.
func (rt *Router) serveSite(c *call, entry *table.Function) *failure {
	r := c.request
	c.revision, c.functionUID = entry.Revision, entry.UID
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		c.writer.Header().Set("Allow", "GET, HEAD")
		return &failure{status: http.StatusMethodNotAllowed, message: "a site takes only GET and HEAD"}
	}
	opened, cold, err := rt.config.Sites.Open(r.Context(), entry.Site, c.started)
	if cold {
		c.cold, c.waited = true, time.Since(c.started)
	}
	if err != nil && r.Context().Err() != nil {
		return callerLeft
	} else if err != nil {
		return &failure{http.StatusServiceUnavailable, "the site's files cannot be had", err.Error()}
	}
	defer opened.Close()
	found := opened.Find(c.path, r.Header)
	if !rt.admitToFile(c, found) {
		return nil
	}
	c.sent = true
	c.applyCORS()
	sentPath := c.uri[:len(c.uri)-len(c.query)]
	// Without its slash, the links of a page under a prefix would lead beside it.
	lacksSlash := c.path == "/" && c.route != nil && c.route.Prefix && !strings.HasSuffix(sentPath, "/")
	if lacksSlash || found.Status == http.StatusMovedPermanently {
		c.status = site.Redirect(c.writer, sentPath, c.query)
	} else {
		request := site.Request{Request: r, Writer: c.writer, Control: &c.control, Private: c.caller != ""}
		c.status = opened.Serve(request, found)
	}
	return nil
}

// admitToFile runs the checks that the file would have under any of its paths, and answers a request that fails them.
func (rt *Router) admitToFile(c *call, found site.Found) bool {
	if c.route == nil || !c.route.Prefix {
		return true
	}
	rt.mu.RLock()
	more := rt.access.ByOtherPaths(c.route.Key, c.request.Method, c.checks, found.Paths)
	rt.mu.RUnlock()
	if len(more) == 0 {
		return true
	}
	caller, refusal := slices.Concat(c.checks, more).Authenticate(c.request, rt.config.Login, c.started)
	if refusal == nil {
		refusal = more.Limit(caller, c.started)
	}
	c.caller = caller
	if refusal != nil {
		rt.refuse(c, refusal)
	}
	return refusal == nil
}

// followSites gets the files of the sites in an update, and reports on its trials.
func (rt *Router) followSites(ctx context.Context, update *table.Update) {
	for _, entry := range update.Functions {
		rt.config.Sites.Assign(ctx, entry.Key, entry.Site)
	}
	for _, key := range update.RemovedFunctions {
		rt.config.Sites.Assign(ctx, key, nil)
	}
	for _, trial := range update.Trials {
		go func() {
			result := table.TrialResult{ID: trial.ID}
			if err := rt.config.Sites.Try(ctx, trial); err != nil {
				result.Failure = err.Error()
			}
			if ctx.Err() == nil { // That this router is stopping is no fault of the site's.
				rt.reporter.addTrialResult(result)
			}
		}()
	}
}

func (r *reporter) addTrialResult(result table.TrialResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tried = append(r.tried, result)
	r.reportNow()
}
