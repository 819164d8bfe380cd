package telemetry

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
)

// client sends one signal over OTLP. The SDK's exporters all link gRPC, which
// would add 2 ms to the start of every command, and 3 MB to what each pod copies.
type client struct {
	url      string
	header   http.Header
	overGRPC bool
	compress bool
	http     http.Client
}

// newClient is nil if a signal, "traces" or "logs", is not to be exported. Service is its name in gRPC.
func newClient(signal, service, standardExporter string) *client {
	own := func(name string) string {
		return os.Getenv("OTEL_EXPORTER_OTLP_" + strings.ToUpper(signal) + "_" + name)
	}
	setting := func(name string) string { return cmp.Or(own(name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)) }
	exporter := cmp.Or(os.Getenv("OTEL_"+strings.ToUpper(signal)+"_EXPORTER"), standardExporter)
	if setting("ENDPOINT") == "" || !strings.Contains(exporter, "otlp") ||
		strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") {
		return nil
	}
	c := &client{
		url: setting("ENDPOINT"), header: http.Header{},
		overGRPC: strings.EqualFold(setting("PROTOCOL"), "grpc"), compress: strings.EqualFold(setting("COMPRESSION"), "gzip"),
	}
	if c.compress {
		c.header.Set(map[bool]string{true: "Grpc-Encoding", false: "Content-Encoding"}[c.overGRPC], "gzip")
	}
	for pair := range strings.SplitSeq(setting("HEADERS"), ",") {
		if name, value, found := strings.Cut(pair, "="); found {
			decoded, _ := url.PathUnescape(strings.TrimSpace(value))
			c.header.Set(strings.TrimSpace(name), cmp.Or(decoded, strings.TrimSpace(value)))
		}
	}
	milliseconds, _ := strconv.Atoi(setting("TIMEOUT"))
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	c.http = http.Client{Transport: transport, Timeout: time.Duration(cmp.Or(milliseconds, 10_000)) * time.Millisecond}
	c.header.Set("Content-Type", "application/x-protobuf")
	switch {
	case c.overGRPC:
		if !strings.Contains(c.url, "://") {
			c.url = map[bool]string{true: "http://", false: "https://"}[strings.EqualFold(setting("INSECURE"), "true")] + c.url
		}
		c.url = strings.TrimSuffix(c.url, "/") + "/opentelemetry.proto.collector." + service + "/Export"
		c.header.Set("Content-Type", "application/grpc")
		c.header.Set("Te", "trailers")
		transport.Protocols = &http.Protocols{}
		transport.Protocols.SetHTTP2(true)
		transport.Protocols.SetUnencryptedHTTP2(true)
	case own("ENDPOINT") == "":
		c.url = strings.TrimSuffix(c.url, "/") + "/v1/" + signal
	}
	return c
}

// send takes a TracesData or a LogsData, each of which is encoded as its signal's export request is.
func (c *client) send(ctx context.Context, data proto.Message) error {
	body, err := c.encode(data)
	if err != nil {
		return err
	}
	return retry(ctx, func(ctx context.Context) error { return c.post(ctx, body) })
}

func (c *client) encode(data proto.Message) ([]byte, error) {
	body, err := proto.Marshal(data)
	var compressedFlag byte
	if c.compress {
		var compressed bytes.Buffer
		writer := gzip.NewWriter(&compressed)
		_, _ = writer.Write(body) // A buffer takes everything.
		_ = writer.Close()
		body, compressedFlag = compressed.Bytes(), 1
	}
	if c.overGRPC {
		body = append(binary.BigEndian.AppendUint32([]byte{compressedFlag}, uint32(len(body))), body...)
	}
	return body, err
}

// post keeps the URL out of its errors, as that may hold a credential.
func (c *client) post(ctx context.Context, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url, bytes.NewReader(body))
	if err != nil {
		return errors.New("the collector's endpoint is not a URL")
	}
	request.Header = c.header.Clone()
	response, err := c.http.Do(request)
	if err != nil {
		return transient{error: fmt.Errorf("%s: %w", request.URL.Host, errors.Unwrap(err))}
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 1<<20)) // The trailers come after it.
	return c.refusal(response)
}

func (c *client) host() string {
	address, err := url.Parse(c.url)
	if err != nil || address.Host == "" {
		return "an endpoint that is not a URL"
	}
	return address.Host
}
