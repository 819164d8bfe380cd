// Package acmetest runs Pebble, a certificate authority for tests, in the test's process. Its challenges are real,
// and reach only the routers that the test names.
package acmetest

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/letsencrypt/pebble/v2/ca"
	"github.com/letsencrypt/pebble/v2/db"
	"github.com/letsencrypt/pebble/v2/va"
	"github.com/letsencrypt/pebble/v2/wfe"
	"github.com/miekg/dns"
)

// Dial connects to a router's plain port.
type Dial func() (net.Conn, error)

// Authority is a running Pebble.
type Authority struct {
	// Directory is its URL, and DirectoryRoot the PEM by which that is trusted.
	Directory, DirectoryRoot string
	// Root has signed all that it issues.
	Root *x509.Certificate

	mu       sync.Mutex
	routers  []Dial
	turn     int
	answered map[int]int
	orders   map[string]int
}

// Start listens at an address of this machine. Every name leads to the routers, except those that begin with "lost.".
func Start(tb testing.TB, address string, lifetime time.Duration) *Authority {
	tb.Helper()
	// Pebble reads these once. They end its pauses and its random refusals, and have each order challenged.
	for name, value := range map[string]string{
		"PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": "0", "PEBBLE_AUTHZREUSE": "0", "PEBBLE_VA_ALWAYS_VALID": "0",
	} {
		check(tb, os.Setenv(name, value))
	}
	a := &Authority{answered: map[int]int{}, orders: map[string]int{}}
	balancer := httptest.NewServer(http.HandlerFunc(a.balance))
	tb.Cleanup(balancer.Close)

	quiet, memory := log.New(io.Discard, "", 0), db.NewMemoryStore()
	signer := ca.New(quiet, memory, "", "ecdsa", 0, 1,
		map[string]ca.Profile{"default": {ValidityPeriod: uint64(lifetime.Seconds())}})
	validator := va.New(quiet, balancer.Listener.Addr().(*net.TCPAddr).Port, 0, false, serveNames(tb), memory)
	front := wfe.New(quiet, memory, validator, signer, []string{"pebble.test"}, false, false, 0, 0)
	a.Root = signer.GetRootCert(0).Cert

	chain, key := SelfSigned(tb, address, time.Now().Add(24*time.Hour))
	own, err := tls.X509KeyPair([]byte(chain), []byte(key))
	check(tb, err)
	listener, err := tls.Listen("tcp", net.JoinHostPort(address, "0"), &tls.Config{Certificates: []tls.Certificate{own}})
	check(tb, err)
	server := &http.Server{Handler: a.countOrders(front.Handler()), ErrorLog: quiet, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }()
	tb.Cleanup(func() { _ = server.Close() })
	a.Directory, a.DirectoryRoot = "https://"+listener.Addr().String()+wfe.DirectoryPath, chain
	return a
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func serveNames(tb testing.TB) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(tb, err)
	server := &dns.Server{Listener: listener, Handler: dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		if question := query.Question[0]; question.Qtype == dns.TypeA && !strings.HasPrefix(question.Name, "lost.") {
			header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET}
			reply.Answer = []dns.RR{&dns.A{Hdr: header, A: net.IPv4(127, 0, 0, 1)}}
		}
		_ = w.WriteMsg(reply)
	})}
	go func() { _ = server.ActivateAndServe() }()
	tb.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

// SendTo has the challenges go to these routers in turn.
func (a *Authority) SendTo(routers ...Dial) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.routers = routers
}

func (a *Authority) balance(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	routers, turn := a.routers, a.turn
	a.turn++
	a.mu.Unlock()
	if len(routers) == 0 {
		http.Error(w, "there is no router yet", http.StatusBadGateway)
		return
	}
	turn %= len(routers)
	proxy := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { request.Out.URL.Scheme, request.Out.URL.Host = "http", "router" },
		Transport: &http.Transport{
			DisableKeepAlives: true,
			DialContext:       func(context.Context, string, string) (net.Conn, error) { return routers[turn]() },
		},
		ModifyResponse: func(response *http.Response) error {
			a.mu.Lock()
			defer a.mu.Unlock()
			if response.StatusCode == http.StatusOK {
				a.answered[turn]++
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
}

// Answered counts the challenges that a router, by its place in SendTo, has answered.
func (a *Authority) Answered(router int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.answered[router]
}

func (a *Authority) countOrders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var signed struct{ Payload string }
		var order struct{ Identifiers []struct{ Value string } }
		_ = json.Unmarshal(body, &signed) // Other requests name no host.
		payload, _ := base64.RawURLEncoding.DecodeString(signed.Payload)
		_ = json.Unmarshal(payload, &order)
		a.mu.Lock()
		for _, host := range order.Identifiers {
			a.orders[host.Value]++
		}
		a.mu.Unlock()
		next.ServeHTTP(w, r)
	})
}

// Orders counts them by host.
func (a *Authority) Orders() map[string]int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return maps.Clone(a.orders)
}
