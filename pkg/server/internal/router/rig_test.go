package router

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/router/site"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const token = "internal-token"

// rig is a router on real sockets, for which the test plays the executor.
type rig struct {
	testing.TB
	*Router
	public   *port
	internal *httptest.Server
	stream   *table.ExecutorEnd

	mu     sync.Mutex
	seq    uint64
	report *table.Report
	calls  api.Calls // The requests and cold starts of all reports.
}

// port is httptest.Server for the server that the public port really has.
type port struct {
	Listener net.Listener
	URL      string
	client   *http.Client
	Close    func()
}

func (p *port) Client() *http.Client { return p.client }

func servePublic(tb testing.TB, handler http1.Handler) *port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = web.ServeCallers(ctx, listener, handler, web.Within(time.Minute)) })
	client := &http.Client{Transport: &http.Transport{}}
	return &port{listener, "http://" + listener.Addr().String(), client, func() {
		client.CloseIdleConnections()
		stop()
		serving.Wait()
	}}
}

func newRig(tb testing.TB) *rig { return newRigWith(tb, nil) }

func newRigWith(tb testing.TB, login *access.Login) *rig {
	near, far := net.Pipe()
	r := &rig{TB: tb, stream: table.NewStream[table.Report, table.Update](far), report: &table.Report{}}
	r.Router = New(Config{Name: "self", LocalFunctionURLs: true, Proxies: access.NewProxies("", false), Login: login,
		Fetch: download.Guard{AllowLoopback: true}.Get, MaxWaiting: 3, Sites: site.NewCache(fetchSite, tb.TempDir()),
		Connect: func(context.Context) (*table.RouterEnd, error) {
			return table.NewStream[table.Update, table.Report](near), nil
		}})
	r.public, r.internal = servePublic(tb, r.Public()), httptest.NewServer(r.Internal(token))
	var group sync.WaitGroup
	group.Go(func() { r.Follow(tb.Context()) })
	group.Go(func() {
		for report, err := r.stream.Receive(); err == nil; report, err = r.stream.Receive() {
			r.mu.Lock()
			r.report = report
			for _, calls := range report.Calls {
				r.calls.Requests += calls.Requests
				r.calls.ColdStarts += calls.ColdStarts
			}
			r.mu.Unlock()
		}
	})
	tb.Cleanup(func() { r.stream.Close(); group.Wait(); r.public.Close(); r.internal.Close() })
	r.send(table.Update{Full: true})
	return r
}

func (r *rig) await(what string, holds func(*table.Report) bool) {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		r.mu.Lock()
		report := r.report
		r.mu.Unlock()
		if holds(report) {
			return
		}
	}
	r.Fatalf("no report that %s", what)
}

func (r *rig) counted() api.Calls {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls
}

func (r *rig) send(update table.Update) {
	r.seq++
	update.Seq = r.seq
	if err := r.stream.Send(&update); err != nil {
		r.Fatal(err)
	}
	r.await("acknowledges the update", func(report *table.Report) bool { return report.Ack == update.Seq })
}

func (r *rig) listen(handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handler)
	r.Cleanup(server.Close)
	return server
}

func entry(name string, servers ...*httptest.Server) *table.Function {
	f := &table.Function{
		Key: table.Key{Namespace: "default", Name: name}, UID: "uid-" + name, ResourceVersion: "7",
		Timeout: time.Minute, StartTimeout: time.Minute, RequestsPerInstance: 100, KeepsConnections: true,
	}
	for _, server := range servers {
		address := server.Listener.Addr().String()
		f.Instances = append(f.Instances, table.Instance{ID: address, Address: address})
	}
	return f
}

func (r *rig) publish(entries ...*table.Function) { r.send(table.Update{Functions: entries}) }

// routeTo reads "GET,POST host/path" or, for a prefix, "GET /path*".
func routeTo(function, description string) *table.Route {
	methods, address, _ := strings.Cut(description, " ")
	host, path, _ := strings.Cut(address, "/")
	path, prefix := strings.CutSuffix("/"+path, "*")
	return &table.Route{
		Key: table.Key{Namespace: "default", Name: description}, Host: host, Path: path, Prefix: prefix,
		Methods: strings.Split(methods, ","), Targets: []api.WeightedTarget{
			{Target: api.Target{Function: function}, Weight: 100},
		},
	}
}

type answer struct {
	*http.Response
	body string
}

func (a answer) String() string { return fmt.Sprint(a.StatusCode, " ", strings.TrimSpace(a.body)) }

// do sends a request to the public port, or to the internal one if a header has the token.
func (r *rig) do(method, uri string, body io.Reader, headers ...string) answer {
	r.Helper()
	request, _ := http.NewRequest(method, r.public.URL, body)
	request.URL.Opaque = uri
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header[name] = append(request.Header[name], value)
		if name == "Host" {
			request.Host = value
		}
		if name == api.TokenHeader {
			request.URL.Host = r.internal.Listener.Addr().String()
		}
	}
	response, err := r.public.Client().Transport.RoundTrip(request)
	if err != nil {
		r.Error(err)
		return answer{Response: &http.Response{}}
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		content = append(content, " <cut short>"...)
	}
	return answer{response, string(content)}
}

func (r *rig) want(got any, want string) {
	r.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		r.Errorf("got %q, want %q", fmt.Sprint(got), want)
	}
}
