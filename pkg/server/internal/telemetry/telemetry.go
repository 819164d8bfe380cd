// Package telemetry exports traces and functions' logs over OTLP. Both are queued and sent in the
// background, and dropped when the queue is full, so a collector that is down or slow delays nothing.
package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploggrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlplog/otlploghttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdklog "go.opentelemetry.io/otel/sdk/log"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"golang.org/x/time/rate"

	"fission.local/fission/internal/version"
)

// Telemetry is one process's exporters. A nil one exports nothing.
type Telemetry struct {
	traces *sdktrace.TracerProvider
	logs   *sdklog.LoggerProvider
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
	t := &Telemetry{}
	if exporter, ok := open(ctx, "TRACES", "otlp", newSpanExporter); ok {
		t.traces = sdktrace.NewTracerProvider(sdktrace.WithResource(source), sdktrace.WithBatcher(exporter))
	}
	if exporter, ok := open(ctx, "LOGS", "none", newLogExporter); ok {
		t.logs = sdklog.NewLoggerProvider(sdklog.WithResource(source),
			sdklog.WithProcessor(sdklog.NewBatchProcessor(exporter)))
	}
	return t
}

// open exports nothing without an endpoint, where the SDK would try localhost.
func open[E any](
	ctx context.Context, signal, standard string, create func(ctx context.Context, overGRPC bool) (E, error),
) (exporter E, ok bool) {
	setting := func(name string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_"+signal+"_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
	}
	if setting("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") ||
		!strings.Contains(cmp.Or(os.Getenv("OTEL_"+signal+"_EXPORTER"), standard), "otlp") {
		return exporter, false
	}
	exporter, err := create(ctx, setting("PROTOCOL") == "grpc")
	if err != nil {
		otel.Handle(err)
	}
	return exporter, err == nil
}

func newSpanExporter(ctx context.Context, overGRPC bool) (sdktrace.SpanExporter, error) {
	if overGRPC {
		return otlptracegrpc.New(ctx)
	}
	return otlptracehttp.New(ctx)
}

func newLogExporter(ctx context.Context, overGRPC bool) (sdklog.Exporter, error) {
	if overGRPC {
		return otlploggrpc.New(ctx)
	}
	return otlploghttp.New(ctx)
}

// Stop sends what is queued, if that is quick.
func (t *Telemetry) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if t != nil && t.traces != nil {
		_ = t.traces.Shutdown(ctx)
	}
	if t != nil && t.logs != nil {
		_ = t.logs.Shutdown(ctx)
	}
}
