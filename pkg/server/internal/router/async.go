package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

// CallStore keeps asynchronous calls.
type CallStore interface {
	Accept(ctx context.Context, submission async.Submission) (api.AsyncCall, error)
	Get(ctx context.Context, id string) (api.AsyncCall, error)
}

// statusQuery makes a call's own URL its status. So whatever leads to the route, such as an
// Ingress, leads to the status too, and no path of an app is hidden.
const statusQuery = "?fission-call="

// callStatus is what a caller learns of a call. It has no cause, since that may be a stack trace.
type callStatus struct {
	ID       string          `json:"id"`
	State    api.CallState   `json:"state"`
	Attempts int             `json:"attempts"`
	Created  time.Time       `json:"created"`
	Finished time.Time       `json:"finished,omitzero"`
	Result   *api.CallResult `json:"result,omitempty"`
}

// serveInMode serves a caller who may choose the mode with a header.
func (rt *Router) serveInMode(c *call, f *function) {
	switch mode := api.InvocationMode(strings.ToLower(c.request.Header.Get(api.InvokeModeHeader))); {
	case c.storedID() != "":
		rt.serveFunction(c, f)
	case mode == api.InvokeAsync:
		rt.serveAsync(c, f)
	case mode != "" && mode != api.InvokeSync:
		c.fail(&failure{status: http.StatusBadRequest, message: api.InvokeModeHeader + ` must be "async" or "sync"`})
	case c.request.Header.Get(api.DelayHeader) != "":
		c.fail(&failure{status: http.StatusBadRequest, message: "only an asynchronous call can have " + api.DelayHeader})
	case c.asksForStatus():
		rt.serveStatus(c, func(found api.AsyncCall) bool {
			return found.Namespace == f.key.Namespace && found.Function == f.key.Name && found.Route == "" || c.hide()
		})
	default:
		rt.serveFunction(c, f)
	}
}

// storedID is set when the controller makes an attempt at a stored call.
func (c *call) storedID() string {
	if !c.trusted {
		return ""
	}
	return c.request.Header.Get(api.CallIDHeader)
}

func (rt *Router) serveAsync(c *call, f *function) {
	if c.route != nil && workflowOf(c.route.targets[0]) != "" {
		rt.serveRoutedStart(c)
		return
	}
	if f == nil {
		c.fail(justDeleted)
		return
	}
	defer f.accepting.Add(-1)
	if f.accepting.Add(1) > int64(rt.config.MaxWaiting) {
		c.fail(tooManyWaiting(rt.config.MaxWaiting))
		return
	}
	submission, why := c.submission(f.key, rt.config.MaxCallBytes)
	if why != nil {
		c.fail(why)
		return
	}
	accepted, err := rt.config.Calls.Accept(c.request.Context(), submission)
	if err != nil {
		c.failToStore(err)
		return
	}
	c.setStatusLocation(accepted.ID)
	c.writer.Header().Set(api.CallIDHeader, accepted.ID)
	c.status, c.acceptedID = http.StatusAccepted, accepted.ID
	c.sendStatus(http.StatusAccepted, accepted)
}

func (c *call) setStatusLocation(id string) {
	path, _, _ := strings.Cut(c.uri, "?")
	// A path that began with two slashes would be read as another host.
	c.writer.Header().Set("Location", "/"+strings.TrimLeft(path, `/\`)+statusQuery+id)
}

func (c *call) submission(function table.Key, limit int64) (s async.Submission, _ *failure) {
	r := c.request
	s = async.Submission{
		ID: async.NewID(), Namespace: function.Namespace, Function: function.Name, Caller: c.caller,
		IdempotencyKey: r.Header.Get("Idempotency-Key"),
	}
	if c.route != nil {
		s.Route = c.route.Key.Name
	}
	if text := r.Header.Get(api.DelayHeader); text != "" {
		var err error
		s.Delay, err = time.ParseDuration(text)
		if strings.Trim(text, "0123456789.") == "" {
			s.Delay, err = time.ParseDuration(text + "s")
		}
		if err != nil || s.Delay < 0 || s.Delay > api.MaxCallWait {
			return s, &failure{
				status:  http.StatusBadRequest,
				message: api.DelayHeader + ` must be a number of seconds or a duration such as "10m", up to "168h"`,
			}
		}
	}
	if c.upgrade() == "websocket" {
		return s, &failure{status: http.StatusBadRequest, message: "an asynchronous call cannot be a WebSocket"}
	}
	body, why := c.readWholeBody(limit, func() string {
		return fmt.Sprintf("the body of an asynchronous call may have %d bytes at most (--max-message-size)", limit)
	})
	if why != nil {
		return s, why
	}
	r.ContentLength = int64(len(body))
	for _, name := range []string{api.InvokeModeHeader, api.DelayHeader, "Upgrade"} {
		r.Header.Del(name)
	}
	s.Request = append(c.appendHead(make(head, 0, 512+len(body)), ""), body...)
	return s, nil
}

// readWholeBody refuses one above the limit, with the message that tooLarge gives.
func (c *call) readWholeBody(limit int64, tooLarge func() string) ([]byte, *failure) {
	r := c.request
	if r.ContentLength > limit {
		if r.Header.Get("Expect") == "" { // Closing on a caller that is still sending would give it a broken pipe.
			_ = c.control.SetReadDeadline(time.Now().Add(2 * time.Second))
			_, _ = io.CopyN(io.Discard, r.Body, 16*limit)
		}
		return nil, &failure{status: http.StatusRequestEntityTooLarge, message: tooLarge()}
	} else if r.ContentLength == 0 {
		return nil, nil
	}
	_ = c.control.SetReadDeadline(c.started.Add(stallTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(c.writer, r.Body, limit))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, &failure{status: http.StatusRequestEntityTooLarge, message: tooLarge()}
	} else if err != nil {
		return nil, brokenBody(err)
	}
	_ = c.control.SetReadDeadline(time.Time{})
	return body, nil
}

// failToStore passes on a refusal that names a limit or a key's misuse, and hides any other cause.
func (c *call) failToStore(err error) {
	switch status := web.StatusOf(err); status.Code {
	case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		c.fail(&failure{status: int(status.Code), message: status.Message})
	default:
		slog.Warn("cannot reach the asynchronous calls", "request", c.id, "cause", err)
		c.writer.Header().Set("Retry-After", "1")
		c.fail(&failure{http.StatusServiceUnavailable, "asynchronous calls cannot be stored or read now", err.Error()})
	}
}

func (c *call) asksForStatus() bool {
	return strings.HasPrefix(c.query, statusQuery) && c.request.Method == http.MethodGet
}

func (c *call) statusID() string {
	id, _, _ := strings.Cut(strings.TrimPrefix(c.query, statusQuery), "&")
	return id
}

func (rt *Router) serveRoutedStatus(c *call) {
	if strings.HasPrefix(c.statusID(), runTicket) {
		rt.serveRunStatus(c, c.statusID())
		return
	}
	rt.serveStatus(c, func(found api.AsyncCall) bool {
		return rt.admitAsBefore(c, table.Key{Namespace: found.Namespace, Name: found.Route}, found.Caller)
	})
}

// admitAsBefore wants the same caller, and applies the checks of the route that it came by, whatever its methods.
func (rt *Router) admitAsBefore(c *call, key table.Key, caller string) bool {
	rt.mu.RLock()
	route, path := rt.routes.byKey[key], cmp.Or(matchablePath(c.request.URL), "/")
	var checks access.Checks
	if route != nil {
		request := access.Request{Method: http.MethodPost, Path: path, FunctionPath: route.functionPath(path)}
		checks = rt.access.ByRoute(key, request)
	}
	rt.mu.RUnlock()
	c.route = route
	if route == nil {
		return c.hide()
	}
	return rt.admit(c, checks) && (c.caller == caller || c.hide())
}

// serveStatus shows a call if allow does. Otherwise allow has answered.
func (rt *Router) serveStatus(c *call, allow func(api.AsyncCall) bool) {
	id := c.statusID()
	if !async.IsID(id) {
		c.hide()
		return
	}
	switch found, err := rt.config.Calls.Get(c.request.Context(), id); {
	case err != nil && web.StatusOf(err).Code == http.StatusNotFound:
		c.hide()
	case err != nil:
		c.failToStore(err)
	case allow(found):
		c.writer.Header().Set("Cache-Control", "no-store")
		c.sendStatus(http.StatusOK, found)
	}
}

// hide answers that there is no such call, and returns false.
func (c *call) hide() bool {
	c.fail(&failure{status: http.StatusNotFound, message: "there is no such call"})
	return false
}

func (c *call) sendStatus(status int, of api.AsyncCall) {
	if of.State == api.CallPaused { // A caller polls for as long as the state is waiting or running.
		of.State = api.CallWaiting
	}
	c.sendStatusOf(status, callStatus{of.ID, of.State, of.Attempts, of.Created, of.Finished, of.Result})
}

func (c *call) sendStatusOf(status int, work any) {
	c.applyCORS()
	if c.route != nil && c.route.CORS != nil {
		c.writer.Header().Add("Access-Control-Expose-Headers", "Location")
	}
	_ = web.JSON(c.writer, status, work)
}
