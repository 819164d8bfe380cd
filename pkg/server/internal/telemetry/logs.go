package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/log"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"fission.local/fission/pkg/server/api"
)

// LogExporter takes each line of a function's log. It is nil if logs are not exported.
func (t *Telemetry) LogExporter() func(api.LogLine) {
	if t == nil || t.logs == nil {
		return nil
	}
	logger, severities := t.logs.Logger(scope), map[api.Level]log.Severity{
		api.LevelDebug: log.SeverityDebug, api.LevelInfo: log.SeverityInfo,
		api.LevelWarn: log.SeverityWarn, api.LevelError: log.SeverityError,
	}
	return func(line api.LogLine) {
		var record log.Record
		record.SetTimestamp(line.Time)
		record.SetSeverity(severities[line.Level])
		record.SetSeverityText(string(line.Level))
		record.SetBody(attribute.StringValue(line.Text))
		record.AddAttributes(semconv.FaaSName(line.Function), semconv.FaaSInstance(line.Pod),
			semconv.FaaSInvocationID(line.RequestID), attribute.String("fission.namespace", line.Namespace))
		id, _ := trace.TraceIDFromHex(line.TraceID)
		inTrace := trace.NewSpanContext(trace.SpanContextConfig{TraceID: id})
		logger.Emit(trace.ContextWithSpanContext(context.Background(), inTrace), record)
	}
}
