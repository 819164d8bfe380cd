package router

import (
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/observe/telemetry"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const (
	fullURLHeader = "X-Fission-Full-Url"
	// statusCallerLeft is only ever counted, as there is nobody to send it to.
	statusCallerLeft = 499
	// stallTimeout is the longest that a caller may take to send or accept the next piece of a body.
	stallTimeout = time.Minute
	// smallBody is the most that is read before an instance is taken, so that a slow
	// caller holds none and the request goes out in one write.
	smallBody = 16 << 10
	slowCall  = time.Second
	maxCause  = 16 << 10
	// firstID gives all ids eight digits in base 36, so that a search for one finds no other.
	firstID = 36 * 36 * 36 * 36 * 36 * 36 * 36
)

// call is one request on its way through the router. It is reused, so nothing may keep it once its handler returns.
type call struct {
	writer  http.ResponseWriter
	control http.ResponseController
	request *http1.Request
	trusted bool
	caller  string // Who has been authenticated, if anybody.
	id      string
	started time.Time

	webSockets *webSockets

	// uri is the path and query as the caller wrote them. Path is what the function
	// sees in place of the first, and query is empty or starts with "?".
	uri, path, query string
	route            *route
	parameters       []string
	checks           access.Checks // The route's, for this request.

	body     []byte // All of a small one.
	streamed bool   // The body is not small.
	sent     bool   // An instance may have received it.
	status   int
	waited   time.Duration
	cold     bool
	// abandoned is set if the call goes on in an instance without its caller.
	abandoned *abandoned

	// The rest is for the record.
	function    *function
	parent      string
	span        *telemetry.Span
	counted     bool // It went to the function, and was not refused or stored.
	reached     *instance
	revision    int
	functionUID string
	failure     *failure
	reported    string // The cause that the runtime gave, escaped.
	acceptedID  string
	labels      [5]string // Room for those of its metrics.
}

var calls = sync.Pool{New: func() any { return new(call) }}

// failure is an answer of the router's own.
type failure struct {
	status int
	// message may be shown to anybody, and cause only to those who may read the function's code.
	message, cause string
}

var (
	callerLeft  = &failure{status: statusCallerLeft, message: "the caller left"}
	justDeleted = &failure{status: http.StatusNotFound, message: "the function has just been deleted"}
)

func (rt *Router) newCall(w http.ResponseWriter, r *http1.Request, trusted bool) *call {
	if rt.leaving.Load() {
		w.Header().Set("Connection", "close")
	}
	var id [32]byte
	c := calls.Get().(*call)
	c.writer, c.control, c.request = w, *http.NewResponseController(w), r
	c.trusted, c.started, c.uri, c.webSockets = trusted, time.Now(), r.RequestURI, rt.webSockets
	c.id = r.Keep(strconv.AppendUint(append(id[:0], rt.idPrefix...), firstID+rt.lastID.Add(1), 36))
	http1.AddHeader(w, api.RequestIDHeader, c.id)
	if !strings.HasPrefix(c.uri, "/") {
		c.uri = "/" + strings.TrimPrefix(r.URL.RequestURI(), "/")
	}
	c.path, _, _ = strings.Cut(c.uri, "?")
	c.query = c.uri[len(c.path):]
	return c
}

func (c *call) recycle() {
	*c = call{body: c.body[:0]}
	calls.Put(c)
}

func (rt *Router) serveFunction(c *call, f *function) {
	if f == nil {
		c.fail(justDeleted)
		return
	}
	c.counted = true
	defer rt.finish(c, f)
	why := c.readSmallBody()
	if why == nil {
		why = rt.deliver(c, f)
	}
	if why == nil {
		return
	}
	c.fail(why)
	if why.status >= http.StatusInternalServerError {
		slog.Warn(why.message, "function", f.key.String(), "request", c.id, "cause", why.cause)
	}
}

func (c *call) readSmallBody() *failure {
	length := c.request.ContentLength
	if c.streamed = length < 0 || length > smallBody; c.streamed || length == 0 {
		return nil
	}
	c.body = slices.Grow(c.body, int(length))[:length]
	_ = c.control.SetReadDeadline(c.started.Add(stallTimeout))
	if _, err := io.ReadFull(c.request.Body, c.body); err != nil {
		return brokenBody(err)
	}
	_ = c.control.SetReadDeadline(time.Time{})
	return nil
}

func brokenBody(err error) *failure {
	return &failure{http.StatusBadRequest, "the request's body did not arrive whole", err.Error()}
}

func (c *call) background() bool {
	return c.trusted && c.request.Header.Has(trigger.BackgroundHeader)
}

// deliver tries instances until one may have received the request.
func (rt *Router) deliver(c *call, f *function) *failure {
	const attempts = 10
	var last outcome
	for range attempts {
		g, cold := f.acquire(c.request.Context(), rt.config.MaxWaiting, c.background(), c)
		if g.entry != nil && g.entry.Site != nil {
			return rt.serveSite(c, g.entry)
		}
		c.cold, c.waited = c.cold || cold, time.Since(c.started)
		if g.failure != nil {
			return g.failure
		}
		if c.refuses(g) {
			f.release(g, "")
			return otherRevision
		}
		c.reached, c.revision, c.functionUID = g.instance, g.entry.Revision, g.entry.UID
		last = c.forward(g)
		if last.fault == table.TimedOut {
			f.awaitWithdrawal(g.instance)
		}
		if c.abandoned == nil {
			f.release(g, last.fault)
		}
		if c.sent = !last.unsent; c.sent {
			break
		}
	}
	return last.failure
}

func (c *call) fail(why *failure) {
	answered := c.status != 0
	c.status, c.failure = why.status, why
	if answered {
		// Only a broken connection can tell the caller that the answer is incomplete.
		panic(http.ErrAbortHandler)
	}
	header, message := c.writer.Header(), why.message
	if why.status == http.StatusTooManyRequests && header["Retry-After"] == nil {
		header.Set("Retry-After", "1")
	}
	if c.trusted {
		cause := cmp.Or(why.cause, why.message)
		header.Set(api.ErrorHeader, url.QueryEscape(cause[:min(len(cause), maxCause)]))
		if !c.sent {
			header.Set(api.UnsentHeader, "true")
		}
	} else if why.cause != "" && why.status >= http.StatusInternalServerError {
		message += "; `fission inspect " + c.id + "` shows the cause"
	}
	c.applyCORS()
	_ = c.control.SetWriteDeadline(time.Now().Add(stallTimeout))
	http.Error(c.writer, message, why.status)
}

func (rt *Router) finish(c *call, f *function) {
	took := time.Since(c.started)
	if took > slowCall {
		slog.Info("slow request", "function", f.key.String(), "request", c.id,
			"status", c.status, "took", took, "waited", c.waited)
	}
	rt.meters.observe(c, f.key, took)
	// What the call went to may have been deleted meanwhile.
	rt.mu.RLock()
	if rt.functions[f.key] == nil {
		rt.meters.forget(f.key)
	} else if c.route != nil && rt.routes.byKey[c.route.Key] == nil {
		rt.meters.forgetRoute(c.route)
	}
	rt.mu.RUnlock()
	if c.abandoned != nil {
		go rt.settleAbandoned(c.detach(), f)
	} else {
		rt.count(c, f, took)
	}
}

// count leaves out a call of a function that has been deleted, as another may have its name by now.
func (rt *Router) count(c *call, f *function, took time.Duration) {
	if rt.function(f.key) == f {
		f.count(c, took)
	}
}
