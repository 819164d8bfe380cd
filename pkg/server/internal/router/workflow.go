package router

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/runintake"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// runTicket begins what stands for a run in statusQuery: run:NAMESPACE:NAME:UID. Anybody who guesses a key can work
	// out the name, but the UID is random.
	runTicket = "run:"
	byRoute   = "route "
)

// workflowOf is the workflow that a target names, or "".
func workflowOf(target table.Key) string {
	if key := api.TargetKey(target.Namespace, target.Name); key.Kind == api.KindWorkflow {
		return key.Name
	}
	return ""
}

// serveRoutedStart starts a run for a caller whom a route has admitted.
func (rt *Router) serveRoutedStart(c *call) {
	defer c.route.accepting.Add(-1)
	if c.route.accepting.Add(1) > int64(rt.config.MaxWaiting) {
		c.fail(tooManyWaiting(rt.config.MaxWaiting))
		return
	}
	rt.startRun(c, c.route.targets[0], byRoute+c.route.Key.Name, c.request.Header.Get("Idempotency-Key"))
}

// serveTriggeredStart starts a run for a tick or a message, or for a user who tests one.
func (rt *Router) serveTriggeredStart(c *call, target table.Key) {
	header, startedBy := c.request.Header, ""
	if timer := header.Get("X-Fission-Timer-Name"); timer != "" {
		startedBy = "timer " + timer
	} else if topic := header.Get(topicHeader); topic != "" {
		startedBy = "topic " + topic
	}
	rt.startRun(c, target, startedBy, cmp.Or(header.Get(trigger.RunKeyHeader), c.storedID()))
}

// startRun answers once the run is on disk. Without a key it makes one, so that it can ask the controller again.
func (rt *Router) startRun(c *call, target table.Key, startedBy, key string) {
	header := c.request.Header
	input, why := c.readWholeBody(api.MaxRunInput, runintake.TooLarge)
	if header.Get(api.DelayHeader) != "" {
		why = &failure{status: http.StatusBadRequest, message: "a run takes no " + api.DelayHeader + "; use a Wait state"}
	}
	if why != nil {
		c.sent = true // To a trigger this is the outcome, and no reason to wait.
		c.fail(why)
		return
	}
	run, err := rt.askForRun(c, http.MethodPost, runintake.Path, runintake.Start{
		Namespace: target.Namespace, Workflow: workflowOf(target), StartedBy: startedBy, Caller: c.caller,
		Key: cmp.Or(key, rand.Text()), Input: input,
		Cause: trigger.Cause{RequestID: c.id, Traceparent: header.Get("Traceparent")},
	})
	if err != nil {
		c.failForRun(err)
		return
	}
	if c.route != nil {
		c.setStatusLocation(runTicket + run.Namespace + ":" + run.Name + ":" + string(run.UID))
	}
	c.sendStatusOf(http.StatusAccepted, runintake.StatusOf(run))
}

// serveRunStatus shows a run to the caller who started it, under the checks of the route that it came by.
func (rt *Router) serveRunStatus(c *call, ticket string) {
	parts := strings.Split(ticket, ":")
	if len(parts) != 4 || api.CheckRunID(parts[1]) != nil || api.CheckRunID(parts[2]) != nil {
		c.hide()
		return
	}
	run, err := rt.askForRun(c, http.MethodGet, runintake.Path+"/"+parts[1]+"/"+parts[2], nil)
	if err != nil && web.StatusOf(err).Code != http.StatusNotFound {
		c.failForRun(err)
		return
	}
	route, routed := strings.CutPrefix(run.Spec.StartedBy, byRoute)
	if !routed || string(run.UID) != parts[3] {
		c.hide()
		return
	}
	if rt.admitAsBefore(c, table.Key{Namespace: run.Namespace, Name: route}, run.Spec.Caller) {
		c.writer.Header().Set("Cache-Control", "no-store")
		c.sendStatusOf(http.StatusOK, runintake.StatusOf(run))
	}
}

// askForRun waits a while for a controller that is restarting. A trigger does its own waiting.
func (rt *Router) askForRun(c *call, method, path string, in any) (_ *api.WorkflowRun, err error) {
	ctx, cancel := context.WithTimeout(c.request.Context(), 30*time.Second)
	defer cancel()
	var run api.WorkflowRun
	retry.Until(ctx, retry.Patient, func() bool {
		err = rt.config.Controller.Call(ctx, method, path, in, &run)
		refusal, answered := errors.AsType[*apierrors.StatusError](err)
		return err == nil || c.trusted || answered && refusal.ErrStatus.Code != http.StatusBadGateway
	})
	return &run, err
}

// failForRun passes on a refusal that concerns the request or names a limit, and hides any other cause.
func (c *call) failForRun(err error) {
	switch status := web.StatusOf(err); status.Code {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		c.sent = true
		fallthrough
	case http.StatusTooManyRequests:
		c.fail(&failure{status: int(status.Code), message: status.Message})
	default:
		slog.Warn("cannot start or read a run", "request", c.id, "cause", err)
		why := &failure{status: http.StatusServiceUnavailable, message: "runs cannot be started or read now"}
		if c.trusted { // Others would be sent to "fission inspect", which keeps only the calls of functions.
			why.cause = err.Error()
		}
		c.writer.Header().Set("Retry-After", "1")
		c.fail(why)
	}
}
