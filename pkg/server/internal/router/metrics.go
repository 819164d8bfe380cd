package router

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/table"
)

type meters struct {
	calls, errors, refusals *prometheus.CounterVec
	durations               *prometheus.HistogramVec
	codes                   [1000]string // Each status, which has three digits, as text.
}

func (rt *Router) register(registry *metrics.Registry) {
	labels := []string{metrics.Namespace, metrics.Function, "path", "method", "code"}
	rt.meters = meters{
		calls: registry.Counter("fission_function_calls_total", "Calls of a function.", labels...),
		errors: registry.Counter("fission_function_errors_total", "Calls that were answered with a status from 400 up.",
			labels...),
		refusals: registry.Counter("fission_router_refusals_total", "Calls that a route's checks have refused.", "code"),
		durations: registry.Seconds("fission_function_overhead_seconds", "How long calls took, waiting included.",
			labels[:2]...),
	}
	for status := range rt.meters.codes {
		rt.meters.codes[status] = strconv.Itoa(status)
	}
	registry.Gauge("fission_function_waiting_requests", "Requests that wait for an instance.", labels[:2],
		func(add metrics.Add) {
			for _, f := range rt.reporter.activeFunctions() {
				f.mu.Lock()
				add(float64(len(f.waiting)+len(f.waitingBackground)), f.key.Namespace, f.key.Name)
				f.mu.Unlock()
			}
		})
}

// observe takes no label from the caller's own text, which would let callers make series without end.
func (m *meters) observe(c *call, function table.Key, took time.Duration) {
	path, method := "", "OTHER"
	if c.route != nil {
		path = c.route.Path
	}
	switch c.request.Method {
	case http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete,
		http.MethodOptions:
		method = c.request.Method
	}
	c.labels = [...]string{function.Namespace, function.Name, path, method, m.codes[c.status]}
	labels := c.labels[:]
	m.calls.WithLabelValues(labels...).Inc()
	if c.status >= http.StatusBadRequest {
		m.errors.WithLabelValues(labels...).Inc()
	}
	m.durations.WithLabelValues(labels[:2]...).Observe(took.Seconds())
}

func (m *meters) forget(function table.Key) {
	labels := prometheus.Labels{metrics.Namespace: function.Namespace, metrics.Function: function.Name}
	if m.durations.Delete(labels) {
		m.calls.DeletePartialMatch(labels)
		m.errors.DeletePartialMatch(labels)
	}
}

// forgetRoute also resets the counts of another route with the same path and function, as they share their series.
func (m *meters) forgetRoute(r *route) {
	for _, function := range r.targets {
		labels := prometheus.Labels{metrics.Namespace: function.Namespace, metrics.Function: function.Name, "path": r.Path}
		m.calls.DeletePartialMatch(labels)
		m.errors.DeletePartialMatch(labels)
	}
}
