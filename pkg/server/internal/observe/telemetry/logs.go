package telemetry

import (
	"context"
	"encoding/hex"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/sdk/resource"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"

	"fission.local/fission/pkg/server/api"
)

const queuedLines, linesPerExport = 4096, 256

// LogExporter takes each line of a function's log. It is nil if logs are not exported.
func (t *Telemetry) LogExporter() func(api.LogLine) {
	if t == nil || t.lines == nil {
		return nil
	}
	return func(line api.LogLine) {
		select {
		case t.lines <- line:
		default:
		}
	}
}

// exportLogs sends what is queued at intervals until ctx ends, and then once more.
func (t *Telemetry) exportLogs(ctx context.Context, to *client, source *resource.Resource) {
	for last := false; !last; {
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
			last = true
		}
		for len(t.lines) > 0 {
			batch := &logspb.ScopeLogs{Scope: &commonpb.InstrumentationScope{Name: scope}}
			for range min(len(t.lines), linesPerExport) {
				batch.LogRecords = append(batch.LogRecords, logRecord(<-t.lines))
			}
			err := to.send(context.WithoutCancel(ctx), &logspb.LogsData{ResourceLogs: []*logspb.ResourceLogs{{
				Resource: &resourcepb.Resource{Attributes: texts(source.Attributes()...)}, ScopeLogs: []*logspb.ScopeLogs{batch},
			}}})
			if err != nil {
				otel.Handle(err)
				break
			}
		}
	}
}

func logRecord(line api.LogLine) *logspb.LogRecord {
	aboveDebug := logspb.SeverityNumber(4 * line.Level.Rank()) // Each level has four numbers.
	record := &logspb.LogRecord{
		TimeUnixNano: uint64(line.Time.UnixNano()), Body: text(line.Text), SeverityText: string(line.Level),
		SeverityNumber: logspb.SeverityNumber_SEVERITY_NUMBER_DEBUG + aboveDebug,
		Attributes: texts(semconv.FaaSName(line.Function), semconv.FaaSInstance(line.Pod),
			semconv.FaaSInvocationID(line.RequestID), attribute.String("fission.namespace", line.Namespace)),
	}
	if id, err := hex.DecodeString(line.TraceID); err == nil && len(id) == 16 {
		record.TraceId = id
	}
	return record
}

func text(value string) *commonpb.AnyValue {
	return &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: value}}
}

func texts(attributes ...attribute.KeyValue) (encoded []*commonpb.KeyValue) {
	for _, each := range attributes {
		encoded = append(encoded, &commonpb.KeyValue{Key: string(each.Key), Value: text(each.Value.AsString())})
	}
	return encoded
}
