package telemetry

import (
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

type collector func(*http.Request) (*http.Response, error)

func (c collector) RoundTrip(r *http.Request) (*http.Response, error) { return c(r) }

func answer(r *http.Request, status int, header http.Header) *http.Response {
	return &http.Response{StatusCode: status, Header: header, Body: http.NoBody, Request: r}
}

var batch = &tracepb.TracesData{ResourceSpans: []*tracepb.ResourceSpans{{SchemaUrl: "a batch"}}}

func TestABatchIsSentAgainOnlyAfterATransientFailure(t *testing.T) {
	for name, test := range map[string]struct {
		protocol string
		status   int // 0 is a broken connection.
		header   http.Header
		tries    int
		wait     time.Duration
	}{
		"broken connection": {tries: 2},
		"429":               {status: 429, tries: 2},
		"503, with a wait":  {status: 503, header: http.Header{"Retry-After": {"7"}}, tries: 2, wait: 7 * time.Second},
		"503, with a date": {
			status: 503, header: http.Header{"Retry-After": {"Sat, 01 Jan 2000 00:00:09 GMT"}}, tries: 2, wait: 9 * time.Second,
		},
		"a wait past the limit": {status: 503, header: http.Header{"Retry-After": {"3600"}}, tries: 1},
		"400":                   {status: 400, tries: 1},
		"500":                   {status: 500, tries: 1},
		"UNAVAILABLE":           {protocol: "grpc", status: 200, header: http.Header{"Grpc-Status": {"14"}}, tries: 2},
		"UNAUTHENTICATED":       {protocol: "grpc", status: 200, header: http.Header{"Grpc-Status": {"16"}}, tries: 1},
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", test.protocol)
		synctest.Test(t, func(t *testing.T) {
			c, tries, began := newClient("traces", "trace.v1.TraceService", "otlp"), 0, time.Now()
			c.http.Transport = collector(func(r *http.Request) (*http.Response, error) {
				tries++
				switch body, _ := io.ReadAll(r.Body); {
				case tries > 1 && strings.Contains(string(body), "a batch"):
					return answer(r, 200, http.Header{"Grpc-Status": {"0"}}), nil
				case test.status == 0:
					return nil, io.ErrUnexpectedEOF
				}
				return answer(r, test.status, test.header), nil
			})
			err := c.send(t.Context(), batch)
			if took := time.Since(began); tries != test.tries || (err == nil) != (tries == 2) || took < test.wait {
				t.Errorf("%s: %d tries in %s gave %v", name, tries, took, err)
			}
		})
	}
}

func TestAnErrorNamesOnlyTheCollectorsHost(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://user:hunter2@127.0.0.1:1/hunter2?key=hunter2")
	synctest.Test(t, func(t *testing.T) {
		c := newClient("traces", "trace.v1.TraceService", "otlp")
		c.http.Transport = collector(func(*http.Request) (*http.Response, error) { return nil, errors.New("refused") })
		if err := c.send(t.Context(), batch); err == nil || err.Error() != "127.0.0.1:1: refused" {
			t.Errorf("got %v", err)
		}
	})
}

func TestCompression(t *testing.T) {
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://127.0.0.1:1")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	c, got := newClient("traces", "trace.v1.TraceService", "otlp"), &tracepb.TracesData{}
	c.http.Transport = collector(func(r *http.Request) (*http.Response, error) {
		unzipped, err := gzip.NewReader(r.Body)
		if err != nil || r.Header.Get("Content-Encoding") != "gzip" {
			return answer(r, 400, nil), nil
		}
		body, _ := io.ReadAll(unzipped)
		return answer(r, 200, nil), proto.Unmarshal(body, got)
	})
	if err := c.send(t.Context(), batch); err != nil || !proto.Equal(got, batch) {
		t.Errorf("the collector got %v, and the error is %v", got, err)
	}
}
