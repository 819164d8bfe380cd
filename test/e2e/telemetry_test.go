package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"fission.local/fission/internal/brokers/brokertest"
)

// collector is the OpenTelemetry Collector, which passes all that it receives on to the test as JSON.
type collector struct {
	*brokertest.Process
	grpcURL, httpURL string

	mu    sync.Mutex
	items []telemetryItem
}

// telemetryItem is a span or a log record.
type telemetryItem struct {
	TraceID, SpanID, ParentSpanID, Name string
	Body                                struct{ StringValue string }
	Attributes                          []struct {
		Key   string
		Value map[string]any
	}
}

func (i telemetryItem) String() string {
	text := i.Name + i.Body.StringValue
	for _, attribute := range i.Attributes {
		for _, value := range attribute.Value {
			text += fmt.Sprintf(" %s=%v", attribute.Key, value)
		}
	}
	return text
}

const collectorConfig = `
receivers: {otlp: {protocols: {grpc: {endpoint: "127.0.0.1:%d"}, http: {endpoint: "127.0.0.1:%d"}}}}
exporters: {otlp_http: {endpoint: %q, encoding: json, compression: none}}
service:
  telemetry: {metrics: {level: none}}
  pipelines: {traces: {receivers: [otlp], exporters: [otlp_http]}, logs: {receivers: [otlp], exporters: [otlp_http]}}
`

func startCollector(t *testing.T) *collector {
	program, ports := brokertest.Installed(t, "FISSION_TEST_COLLECTOR"), brokertest.FreePorts(t, 2)
	c := &collector{grpcURL: fmt.Sprint("http://127.0.0.1:", ports[0]), httpURL: fmt.Sprint("http://127.0.0.1:", ports[1])}
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		type resources []struct {
			ScopeSpans, ScopeLogs []struct{ Spans, LogRecords []telemetryItem }
		}
		var export struct{ ResourceSpans, ResourceLogs resources }
		_ = json.NewDecoder(r.Body).Decode(&export)
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, resource := range slices.Concat(export.ResourceSpans, export.ResourceLogs) {
			for _, scope := range slices.Concat(resource.ScopeSpans, resource.ScopeLogs) {
				c.items = slices.Concat(c.items, scope.Spans, scope.LogRecords)
			}
		}
	}))
	t.Cleanup(sink.Close)
	c.Process = brokertest.StartProcess(t, func() *exec.Cmd {
		command := exec.Command(program, "--config", "env:CONFIG")
		command.Env = []string{"CONFIG=" + fmt.Sprintf(collectorConfig, ports[0], ports[1], sink.URL)}
		return command
	}, func() error { return cmp.Or(brokertest.Listening(ports[0]), brokertest.Listening(ports[1])) })
	return c
}

// await returns an item of a trace that has all these parts. A parent other than "" must be its parent.
func (c *collector) await(t *testing.T, trace, parent string, parts ...string) (found telemetryItem) {
	t.Helper()
	eventually(t, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, found = range c.items {
			lacks := func(part string) bool { return !strings.Contains(found.String(), part) }
			if found.TraceID == trace && (parent == "" || found.ParentSpanID == parent) && !slices.ContainsFunc(parts, lacks) {
				return nil
			}
		}
		return fmt.Errorf("nothing has %q and the parent %q among %q", parts, parent, c.items)
	})
	return found
}

const tracedFunction = `const { context, propagation, trace } = require('@opentelemetry/api');
const { OTLPTraceExporter } = require('@opentelemetry/exporter-trace-otlp-http');
const { NodeTracerProvider, SimpleSpanProcessor } = require('@opentelemetry/sdk-trace-node');
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(new OTLPTraceExporter())] }).register();
module.exports = async ({ request }) => {
  trace.getTracer('shop').startSpan('own work', {}, propagation.extract(context.active(), request.headers)).end();
  const headers = { 'X-Fission-Token': process.env.FISSION_TOPICS_TOKEN };
  await fetch(process.env.FISSION_TOPICS_URL + '/orders', { method: 'POST', headers, body: '{}' });
  return { status: 200 };
};`

const forwardingFunction = `import os, urllib.request
def main():
    print("shipping")
    headers = {"X-Fission-Token": os.environ["FISSION_FUNCTIONS_TOKEN"], "X-Fission-Invoke-Mode": "async"}
    return urllib.request.urlopen(urllib.request.Request(os.environ["FISSION_FUNCTIONS_URL"] + "/mail",
	headers=headers)).read()`

func TestOneTraceFollowsACallThroughAQueueAndOtherFunctions(t *testing.T) {
	t.Parallel()
	sink, c := startCollector(t), embedded.private(t)
	c.needs(t, "node", "npm", "python3")
	up := func(flags []string, variables ...string) {
		command := c.command(append([]string{"up"}, flags...)...)
		command.Env = append(command.Env, append(variables, "OTEL_BSP_SCHEDULE_DELAY=50")...)
		if output, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	call := func(trace string) {
		t.Helper()
		request, _ := http.NewRequest(http.MethodGet, c.routerURL+"/orders/7", nil)
		request.Header.Set("Traceparent", "00-"+trace+"-00000000000000aa-01")
		response, err := patientClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		wantAnswer(t, response, http.StatusOK)
		response.Body.Close()
	}
	c.run(t, "fn", "create", "shop", "--url", "/orders/{id}", "--env-var", "OTEL_EXPORTER_OTLP_ENDPOINT="+sink.httpURL,
		"--src", writeProject(t, map[string]string{"index.js": tracedFunction, "package.json": `{"dependencies": {
			"@opentelemetry/api": "1", "@opentelemetry/sdk-trace-node": "2", "@opentelemetry/exporter-trace-otlp-http": "0"}}`}))
	c.run(t, "fn", "create", "ship", "--code", writeFile(t, "ship.py", forwardingFunction))
	c.run(t, "fn", "create", "mail", "--code", writeFile(t, "mail.js", answering("sent")))
	c.run(t, "mqt", "create", "ship", "--function", "ship", "--topic", "orders")

	first := strings.Repeat("1", 32)
	up([]string{"--otlp-endpoint", sink.httpURL, "--otlp-logs"})
	call(first)
	shop := sink.await(t, first, "00000000000000aa", "GET /orders/{id}", "http.route=/orders/{id}", "url.path=/orders/7",
		"http.response.status_code=200", "faas.name=shop", "faas.trigger=http", "faas.coldstart=true")
	sink.await(t, first, shop.SpanID, "cold start")
	sink.await(t, first, shop.SpanID, "own work")
	ship := sink.await(t, first, shop.SpanID, "process orders", "faas.trigger=pubsub", "faas.name=ship")
	stored := sink.await(t, first, ship.SpanID, "faas.name=mail", "http.response.status_code=202")
	sink.await(t, first, stored.SpanID, "faas.name=mail", "http.response.status_code=200")
	sink.await(t, first, "", "shipping", "faas.name=ship")

	second := strings.Repeat("2", 32)
	up(nil, "OTEL_EXPORTER_OTLP_ENDPOINT="+sink.grpcURL, "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		"OTEL_EXPORTER_OTLP_COMPRESSION=gzip")
	call(second)
	sink.await(t, second, "00000000000000aa", "faas.name=shop")

	// More calls than the exporter's queue holds, to a collector that accepts connections and never answers.
	hung, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer hung.Close()
	up([]string{"--otlp-endpoint", "http://" + hung.Addr().String()}, "OTEL_BSP_MAX_QUEUE_SIZE=10")
	for range 100 {
		if _, err := post(patientClient, c.functionURL("mail"), ""); err != nil {
			t.Fatal(err)
		}
	}
}
