package e2e

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/acmetest"
)

const apiHost = "api.test"

// secureCluster has HTTPS on, with an authority of its own.
type secureCluster struct {
	*cluster
	authority *acmetest.Authority
	port      int
}

// turnOnHTTPS takes a cluster that is running. Its authority listens at an address that the controller reaches.
func turnOnHTTPS(t *testing.T, c *cluster, address string, lifetime time.Duration, flags ...string) secureCluster {
	t.Helper()
	s := secureCluster{cluster: c, authority: acmetest.Start(t, address, lifetime)}
	s.authority.SendTo(func() (net.Conn, error) { return net.Dial("tcp", c.plainAddress()) })
	c.extraVariables = append(c.extraVariables, "FISSION_ACME_DIRECTORY="+s.authority.Directory)
	var status struct{ HTTPSPort int }
	must(t, json.Unmarshal([]byte(c.run(t, append([]string{"up", "-o", "json", "--https", "--https-port", "0",
		"--acme-email", "ops@example.test", "--acme-root", writeFile(t, "root.pem", s.authority.DirectoryRoot)},
		flags...)...)), &status))
	s.port = status.HTTPSPort
	return s
}

func (c *cluster) plainAddress() string { return strings.TrimPrefix(c.routerURL, "http://") }

func (s secureCluster) secureAddress() string {
	return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port))
}
func (s secureCluster) origin(host string) string {
	return fmt.Sprintf("https://%s:%d", host, s.port)
}

// transport leads every host to the routers. It does not look at the clock, by which a busy machine would decide
// whether a certificate of a few seconds is still good.
func (s secureCluster) transport(http2 bool) *http.Transport {
	roots := x509.NewCertPool()
	roots.AddCert(s.authority.Root)
	verify := func(state tls.ConnectionState) error {
		leaf, between := state.PeerCertificates[0], x509.NewCertPool()
		for _, certificate := range state.PeerCertificates[1:] {
			between.AddCert(certificate)
		}
		_, err := leaf.Verify(x509.VerifyOptions{
			DNSName: state.ServerName, Roots: roots, Intermediates: between, CurrentTime: leaf.NotAfter,
		})
		return err
	}
	return &http.Transport{
		ForceAttemptHTTP2: http2,
		TLSClientConfig:   &tls.Config{InsecureSkipVerify: true, VerifyConnection: verify},
		DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
			if strings.HasSuffix(address, ":80") {
				return net.Dial("tcp", s.plainAddress())
			}
			return net.Dial("tcp", s.secureAddress())
		},
	}
}

type fetched struct {
	*http.Response
	text string
}

// fetchOver follows no redirect.
func fetchOver(t *testing.T, transport http.RoundTripper, url string, headers ...string) fetched {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Host = request.Header.Get("Host")
	response, err := transport.RoundTrip(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return fetched{response, string(body)}
}

func (f fetched) want(t *testing.T, status int, text string) {
	t.Helper()
	if f.StatusCode != status || !strings.Contains(f.text, text) {
		t.Errorf("%s gives %d %q, want %d %q", f.Request.URL, f.StatusCode, f.text, status, text)
	}
}

// served is the certificate that a host gets, whoever has signed it.
func (s secureCluster) served(host string) (string, error) {
	return servedOver(func() (net.Conn, error) { return net.Dial("tcp", s.secureAddress()) }, host)
}

func servedOver(dial acmetest.Dial, host string) (string, error) {
	raw, err := dial()
	if err != nil {
		return "", err
	}
	defer raw.Close()
	conn := tls.Client(raw, &tls.Config{ServerName: host, InsecureSkipVerify: true})
	if err := conn.Handshake(); err != nil {
		return "", err
	}
	return acmetest.PEM(conn.ConnectionState().PeerCertificates[0].Raw), nil
}

func gunzipped(t *testing.T, file string) string {
	t.Helper()
	reader, err := gzip.NewReader(bytes.NewReader(contentOf(t, file)))
	must(t, err)
	content, err := io.ReadAll(reader)
	must(t, err)
	return string(content)
}

// probeSecurely keeps requests flowing over both versions of HTTP, on kept connections and on new ones. Each answer
// is recorded as the serial number of its certificate.
func (s secureCluster) probeSecurely(t *testing.T, host string) *prober {
	ctx, cancel := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	p := &prober{answers: map[string]int{}, stop: func() { cancel(); callers.Wait() }}
	t.Cleanup(p.stop)
	for i := range 4 {
		transport := s.transport(i < 2)
		transport.DisableKeepAlives = i%2 == 0
		client := &http.Client{Timeout: patience, Transport: transport}
		callers.Go(func() {
			defer client.CloseIdleConnections()
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				p.record(serialOf(client, s.origin(host)))
			}
		})
	}
	p.flow(t)
	return p
}

func serialOf(client *http.Client, url string) (string, error) {
	response, err := client.Post(url, "text/plain", strings.NewReader("x"))
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %w", response.Status, err)
	}
	return response.TLS.PeerCertificates[0].SerialNumber.String(), nil
}

// awaitCertificates waits until the callers have seen so many.
func (p *prober) awaitCertificates(t *testing.T, count int) {
	t.Helper()
	eventually(t, func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.answers) < count {
			return fmt.Errorf("callers have seen these certificates: %v", p.answers)
		}
		return nil
	})
}

// fromAfar is a machine with no cluster, that has the API's URL and a token. A proxy stands in for its DNS.
func (s secureCluster) fromAfar(t *testing.T, token string) *cluster {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		router, err := net.Dial("tcp", s.secureAddress())
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		defer router.Close()
		caller, _, _ := http.NewResponseController(w).Hijack()
		defer caller.Close()
		_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(caller, router) }()
		_, _ = io.Copy(router, caller)
	}))
	t.Cleanup(proxy.Close)
	return &cluster{program: s.program, home: t.TempDir(), namespace: s.namespace, extraVariables: []string{
		"FISSION_URL=" + s.origin(apiHost), "FISSION_TOKEN=" + token,
		"HTTPS_PROXY=" + proxy.URL, "NO_PROXY=", "no_proxy=",
		"SSL_CERT_FILE=" + writeFile(t, "root.pem", acmetest.PEM(s.authority.Root.Raw)),
	}}
}

func (s secureCluster) awaitAPI(t *testing.T) {
	t.Helper()
	eventually(t, func() error {
		state, err := s.client(t).Certificate(t.Context())
		if err == nil && state.Status != "True" {
			err = fmt.Errorf("the API's certificate: %s", state.Message)
		}
		return err
	})
}
