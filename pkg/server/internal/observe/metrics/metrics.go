// Package metrics exposes a process's Prometheus metrics.
package metrics

import (
	"context"
	"net"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"fission.local/fission/pkg/server/internal/web"
)

// The labels that name a function, as Fission spells them.
const (
	Namespace = "function_namespace"
	Function  = "function_name"
)

// Registry holds the metrics of one process. A nil one takes them and shows them to nobody.
type Registry struct{ registry *prometheus.Registry }

// NewRegistry returns a registry with the metrics of the Go runtime and of the process.
func NewRegistry() *Registry {
	r := &Registry{prometheus.NewRegistry()}
	r.add(collectors.NewGoCollector())
	r.add(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

func (r *Registry) add(collector prometheus.Collector) {
	if r != nil {
		r.registry.MustRegister(collector)
	}
}

// Counter adds a counter.
func (r *Registry) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	r.add(counter)
	return counter
}

// Seconds adds a histogram of durations from a millisecond to a few minutes.
func (r *Registry) Seconds(name, help string, labels ...string) *prometheus.HistogramVec {
	histogram := prometheus.NewHistogramVec(
		prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.001, 3, 12)}, labels)
	r.add(histogram)
	return histogram
}

// Add adds an amount to the series with these labels.
type Add func(amount float64, labels ...string)

// Gauge adds a gauge that is measured at each scrape, and so costs nothing in between.
func (r *Registry) Gauge(name, help string, labels []string, measure func(Add)) {
	r.add(measured{prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue, measure})
}

// Total is Gauge for a count that only grows.
func (r *Registry) Total(name, help string, labels []string, measure func(Add)) {
	r.add(measured{prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue, measure})
}

type measured struct {
	description *prometheus.Desc
	valueType   prometheus.ValueType
	measure     func(Add)
}

func (g measured) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- g.description }

func (g measured) Collect(series chan<- prometheus.Metric) {
	totals, labelsOf := map[string]float64{}, map[string][]string{}
	g.measure(func(amount float64, labels ...string) {
		key := strings.Join(labels, "\x00")
		totals[key], labelsOf[key] = totals[key]+amount, labels
	})
	for key, total := range totals {
		series <- prometheus.MustNewConstMetric(g.description, g.valueType, total, labelsOf[key]...)
	}
}

// Serve answers /metrics on a listener until ctx ends.
func (r *Registry) Serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(r.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	return web.Serve(ctx, listener, mux, 0)
}
