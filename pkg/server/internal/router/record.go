package router

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/observe/telemetry"
)

const (
	// Of the calls that are neither failed nor slow, each function has a burst recorded and then this many a second.
	sampleBurst, samplesPerSecond = 100, 10
	maxRecordedCause              = 4 << 10
	topicHeader                   = "X-Fission-Mqtrigger-Topic"
)

// sampling has one budget for refusals, so that a flood of them hides no other call.
type sampling struct{ calls, refusals *rate.Limiter }

func newSampling() sampling {
	return sampling{rate.NewLimiter(samplesPerSecond, sampleBurst), rate.NewLimiter(samplesPerSecond, sampleBurst)}
}

// SendRecords passes the record of calls to the controller until ctx ends.
func (rt *Router) SendRecords(ctx context.Context) { rt.config.Recorder.Run(ctx) }

// begin is called once a request's function is known. Inside is set for a caller who may say what led to the call.
func (rt *Router) begin(c *call, f *function, inside bool) {
	header := &c.request.Header
	c.function = f
	if f == nil {
		return
	}
	if inside {
		c.parent = shortened(header.Get(api.RequestIDHeader), 64)
		if trace := header.Get(api.TraceHeader); trace != "" && !header.Has("Traceparent") {
			header.Set("Traceparent", trace)
		}
		header.Del(api.TraceHeader)
	}
	c.span = rt.config.Telemetry.Begin(c.request, c.started, c.trusted && header.Has(topicHeader))
	if c.trusted && header.Has("Traceparent") {
		c.writer.Header()[api.TraceHeader] = header.Values("Traceparent")
	}
}

// record tells of a call that has ended to all who want to know.
func (rt *Router) record(c *call) {
	f, took := c.function, time.Since(c.started)
	if f == nil {
		return
	}
	refused := c.failure != nil && c.status < http.StatusInternalServerError
	important := c.status >= http.StatusInternalServerError || took > slowCall ||
		c.background() && !refused && c.status >= http.StatusMultipleChoices
	budget := f.sampling.calls
	if refused {
		budget = f.sampling.refusals
	}
	kept, listed := important || budget.Allow(), c.counted && rt.reporter.listRequests.Load()
	if !kept && !listed && c.span == nil {
		return
	}
	request := c.describe(took)
	if listed {
		rt.reporter.addRequest(request)
	}
	if c.span != nil {
		route := ""
		if c.route != nil {
			route = c.route.Path
		}
		c.span.End(c.request, route, request)
	}
	if kept {
		rt.config.Recorder.Record(request, important, c.note())
	}
}

// describe leaves out the query, the headers and the bodies, any of which may hold a credential.
func (c *call) describe(took time.Duration) api.Request {
	const longestPath = 1000
	path, _, _ := strings.Cut(c.uri, "?")
	request := api.Request{
		ID: c.id, Parent: c.parent, TraceID: telemetry.TraceID(&c.request.Header), Time: c.started,
		Namespace: c.function.key.Namespace, Function: c.function.key.Name, Route: c.routeName(), Caller: c.caller,
		CallID: cmp.Or(c.storedID(), c.acceptedID), Method: c.request.Method, Status: c.status, Cold: c.cold,
		Seconds: took.Seconds(), RunningSeconds: (took - c.waited).Seconds(), FunctionUID: c.functionUID,
	}
	if c.trusted {
		header := c.request.Header
		path, request.Topic, request.Timer = c.path, header.Get(topicHeader), header.Get("X-Fission-Timer-Name")
		request.Run, request.State = header.Get(api.WorkflowRunNameHeader), header.Get(api.WorkflowStateHeader)
	}
	request.Path = shortened(path, longestPath)
	if c.cold {
		request.StartingSeconds = c.waited.Seconds()
	} else if c.waited >= time.Millisecond {
		request.WaitingSeconds = c.waited.Seconds()
	}
	request.Revision = c.revision
	if c.reached != nil {
		request.Pod = c.reached.pod
	} else {
		request.RunningSeconds = 0
	}
	request.Cause, _ = url.QueryUnescape(c.reported)
	if c.failure != nil {
		request.Cause = strings.TrimSuffix(c.failure.message+": "+c.failure.cause, ": ")
	}
	request.Cause = shortened(request.Cause, maxRecordedCause)
	return request
}

// note is what the platform has done to a call, if anything. The function's own output is in its log already.
func (c *call) note() string {
	if c.failure == nil {
		return ""
	}
	cause, _, _ := strings.Cut(c.failure.cause, "\n")
	return strings.TrimSuffix(c.failure.message+": "+strings.TrimSuffix(cause, "; its last output was:"), ": ")
}

func (c *call) routeName() string {
	if c.route != nil {
		return c.route.Key.Name
	} else if c.storedID() != "" {
		return c.request.Header.Get(async.RouteHeader)
	}
	return ""
}

// shortened also makes text valid UTF-8, without which OTLP would refuse a whole batch of spans.
func shortened(text string, limit int) string {
	return strings.ToValidUTF8(text[:min(len(text), limit)], "?")
}
