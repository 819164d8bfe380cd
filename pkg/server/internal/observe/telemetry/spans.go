package telemetry

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"go.opentelemetry.io/otel/trace"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const scope = "fission"

// Span is one call's. A nil one is for a router that exports no traces.
type Span struct {
	trace.Span
	tracer trace.Tracer
}

// Begin continues the trace of a request, and makes its traceparent name the new span.
func (t *Telemetry) Begin(r *http1.Request, began time.Time, fromTopic bool) *Span {
	if t == nil || t.traces == nil {
		return nil
	}
	kind, tracer, carrier := trace.SpanKindServer, t.traces.Tracer(scope), &r.Header
	if fromTopic {
		kind = trace.SpanKindConsumer
	}
	ctx, span := tracer.Start(propagation.TraceContext{}.Extract(context.Background(), carrier), r.Method,
		trace.WithSpanKind(kind), trace.WithTimestamp(began))
	propagation.TraceContext{}.Inject(ctx, carrier)
	return &Span{span, tracer}
}

// End describes the call as the conventions for HTTP and FaaS do. Route is the template or the prefix that matched.
func (s *Span) End(r *http1.Request, route string, call api.Request) {
	at := func(seconds float64) trace.SpanEventOption {
		return trace.WithTimestamp(call.Time.Add(time.Duration(seconds * float64(time.Second))))
	}
	client, _, _ := net.SplitHostPort(r.RemoteAddr)
	s.SetName(call.Method + " " + cmp.Or(route, call.Function))
	s.SetAttributes(
		semconv.HTTPRequestMethodKey.String(call.Method), semconv.URLPath(call.Path), semconv.URLScheme("http"),
		semconv.HTTPResponseStatusCode(call.Status), semconv.ClientAddress(client),
		semconv.FaaSName(call.Function), semconv.FaaSVersion(strconv.Itoa(call.Revision)), semconv.FaaSInstance(call.Pod),
		semconv.FaaSInvocationID(call.ID), semconv.FaaSColdstart(call.Cold), semconv.FaaSTriggerHTTP,
		attribute.String("fission.namespace", call.Namespace))
	switch {
	case route != "":
		s.SetAttributes(semconv.HTTPRoute(route))
	case call.Topic != "":
		s.SetName("process " + call.Topic)
		s.SetAttributes(semconv.FaaSTriggerPubSub, semconv.MessagingDestinationName(call.Topic),
			semconv.MessagingOperationName("process"))
	case call.Timer != "":
		s.SetAttributes(semconv.FaaSTriggerTimer)
	}
	if call.Status >= http.StatusInternalServerError {
		s.SetAttributes(semconv.ErrorTypeKey.String(strconv.Itoa(call.Status)))
		s.SetStatus(codes.Error, call.Cause)
	}
	for name, seconds := range map[string]float64{"cold start": call.StartingSeconds, "wait": call.WaitingSeconds} {
		if seconds > 0 {
			_, part := s.tracer.Start(trace.ContextWithSpan(context.Background(), s.Span), name, at(0))
			part.End(at(seconds))
		}
	}
	s.Span.End(at(call.Seconds))
}

// TraceID is that of a traceparent, or "".
func TraceID(header propagation.TextMapCarrier) string {
	ctx := propagation.TraceContext{}.Extract(context.Background(), header)
	if parent := trace.SpanContextFromContext(ctx); parent.IsValid() {
		return parent.TraceID().String()
	}
	return ""
}
