// Package telemetry exports traces and functions' logs over OTLP. Both are queued and sent in the
// background, and dropped when the queue is full, so a collector that is down or slow delays nothing.
package telemetry

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"golang.org/x/time/rate"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/server/api"
)

// Telemetry is one process's exporters. A nil one exports nothing.
type Telemetry struct {
	traces      *sdktrace.TracerProvider
	lines       chan api.LogLine
	stopLogs    context.CancelFunc
	logsStopped chan struct{}
	collectors  map[string]string
}

// Start takes the standard OTEL_ variables, as lines of NAME=VALUE. It makes them this
// process's own, in place of any that it has, since that is where the SDK reads them.
func Start(ctx context.Context, variables string) *Telemetry {
	if variables == "" {
		return nil
	}
	for _, inherited := range os.Environ() {
		if name, _, _ := strings.Cut(inherited, "="); strings.HasPrefix(name, "OTEL_") {
			_ = os.Unsetenv(name)
		}
	}
	for variable := range strings.SplitSeq(variables, "\n") {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value)
	}
	occasionally := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		occasionally.Do(func() { slog.Warn("cannot export telemetry", "error", err) })
	}))
	source, err := resource.New(ctx, resource.WithAttributes(
		attribute.String("service.name", "fission"), attribute.String("service.version", version.Info().Version),
	), resource.WithFromEnv(), resource.WithTelemetrySDK())
	if err != nil {
		otel.Handle(err)
	}
	t := &Telemetry{collectors: map[string]string{}}
	if to := newClient("traces", "trace.v1.TraceService", "otlp"); to != nil {
		t.collectors["traces"] = to.host()
		exporter := otlptrace.NewUnstarted(spanClient{to})
		t.traces = sdktrace.NewTracerProvider(sdktrace.WithResource(source), sdktrace.WithBatcher(exporter))
	}
	if to := newClient("logs", "logs.v1.LogsService", "none"); to != nil {
		t.collectors["logs"] = to.host()
		exporting, stop := context.WithCancel(context.WithoutCancel(ctx))
		t.lines, t.stopLogs, t.logsStopped = make(chan api.LogLine, queuedLines), stop, make(chan struct{})
		go func() {
			defer close(t.logsStopped)
			t.exportLogs(exporting, to, source)
		}()
	}
	return t
}

// Collectors has the host to which each exported signal goes.
func (t *Telemetry) Collectors() map[string]string {
	if t == nil {
		return nil
	}
	return t.collectors
}

// spanClient is an otlptrace.Client.
type spanClient struct{ *client }

func (spanClient) Start(context.Context) error { return nil }
func (spanClient) Stop(context.Context) error  { return nil }

func (c spanClient) UploadTraces(ctx context.Context, spans []*tracepb.ResourceSpans) error {
	return c.send(ctx, &tracepb.TracesData{ResourceSpans: spans})
}

// Stop sends what is queued, if that is quick.
func (t *Telemetry) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if t != nil && t.traces != nil {
		_ = t.traces.Shutdown(ctx)
	}
	if t != nil && t.lines != nil {
		t.stopLogs()
		select {
		case <-t.logsStopped:
		case <-ctx.Done():
		}
	}
}
