package router

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"go.uber.org/goleak"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	byName  = "/fission-function/default/fn"
	trusted = api.TokenHeader + ": " + token
)

func describe(w http.ResponseWriter, r *http.Request) {
	fmt.Fprintf(w, "%s sees %s. ", r.Header.Get("X-Fission-Function-Name"), r.RequestURI)
	_ = r.Header.Write(w)
}

func echo(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).EnableFullDuplex()
	_, _ = io.Copy(w, r.Body)
}

func TestWhatPathAFunctionSees(t *testing.T) {
	r := newRig(t)
	server := r.listen(describe)
	kept, other := routeTo("hello", "GET /kept*"), entry("hello", server)
	kept.KeepPrefix, other.Key.Namespace = true, "team"
	r.send(table.Update{
		Functions: []*table.Function{entry("hello", server), entry("hello-consumer", server), other},
		Routes:    []*table.Route{routeTo("hello", "GET /app/*"), routeTo("hello", "GET /login"), kept},
	})
	for uri, want := range map[string]string{
		"/app": "hello sees /.", "/app/": "hello sees /.", "/app/x//../%2f/": "hello sees /x//../%2f/.", "/apple": "404",
		"/kept/x":                          "hello sees /kept/x.",
		"/login?a=1&a=2&b=x%20y;c=%zz":     "hello sees /?a=1&a=2&b=x%20y;c=%zz.",
		"/fission-function/hello-consumer": "hello-consumer sees /.",
		"/fission-function/hello/sub?":     "hello sees /sub?.",
		"/fission-function/team/hello/sub": "Namespace: team",
		"/fission-function/nobody":         "404",
		"/":                                "200",
	} {
		r.want(r.do("GET", uri, nil), want)
	}
	r.send(table.Update{Routes: []*table.Route{routeTo("hello", "GET /")}})
	r.want(r.do("GET", "/", nil), "hello sees /.")
}

func TestHeadersPassAndOursCannotBeForged(t *testing.T) {
	r := newRig(t)
	r.send(table.Update{Routes: []*table.Route{routeTo("fn", "GET /users/{userId}")},
		Functions: []*table.Function{entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Set-Cookie"], w.Header()["Content-Type"] = []string{"a=1", "b=2"}, nil
			w.Header().Set(api.ErrorHeader, "stack")
			w.Header().Set(api.UnsentHeader, "true")
			w.Header().Set("Trailer", "Checksum")
			describe(w, r)
			w.Header().Set("Checksum", "7")
		}))}})
	got := r.do("GET", "/users/bob?x", nil, "Repeated: 1", "Repeated: 2", "Connection: Private", "Private: forged",
		"X-Forwarded-For: 192.0.2.1",
		"X-Fission-Params-Userid: forged", "X_fission_timer_name: forged", "X-Fission-Function-Uid: forged")
	for _, want := range []string{
		"Repeated: 1\r\nRepeated: 2", "X-Fission-Params-Userid: bob", "X-Fission-Full-Url: /users/bob?x", "Uid: uid-fn",
		"Resourceversion: 7",
		"X-Forwarded-For: 192.0.2.1, 127.0.0.1", "X-Forwarded-Host: " + r.public.Listener.Addr().String(),
		"X-Fission-Request-Id: ",
	} {
		r.want(got, want)
	}
	if strings.Contains(got.body, "forged") || got.Header.Get(api.ErrorHeader) != "" || got.Header["Content-Type"] != nil {
		t.Errorf("got %v %s", got.Header, got)
	}
	r.want(fmt.Sprint(got.Header["Set-Cookie"], got.Trailer), "[a=1 b=2] map[Checksum:[7]]")

	got = r.do("GET", byName, nil, trusted, "X-Fission-Timer-Name: tick")
	r.want(got, "Timer-Name: tick")
	if strings.Contains(got.body, token) || api.FailureCause(got.Response) != "stack" ||
		got.Header[api.UnsentHeader] != nil {
		t.Errorf("got %v %s", got.Header, got)
	}
	r.want(r.do("GET", byName, nil, api.TokenHeader+": guess"), "401")
}

func TestBodiesOfAnySizeComeBackWhole(t *testing.T) {
	r := newRig(t)
	r.publish(entry("fn", r.listen(echo)))
	for _, size := range []int{0, 1, smallBody, smallBody + 1, 20 << 20} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		for _, reader := range []io.Reader{bytes.NewReader(body), bufio.NewReader(bytes.NewReader(body))} {
			if got := r.do("POST", byName, reader); got.body != string(body) {
				t.Errorf("%T of %d bytes: got %d, with %d", reader, size, got.StatusCode, len(got.body))
			}
		}
	}
}

func TestEachPieceOfAStreamArrivesBeforeTheNextIsWritten(t *testing.T) {
	r, next := newRig(t), make(chan string)
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, _ *http.Request) {
		for piece := ""; piece != "end\n"; fmt.Fprint(w, piece) {
			w.(http.Flusher).Flush()
			piece = <-next
		}
	})))
	response, err := r.public.Client().Get(r.public.URL + byName)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	lines := bufio.NewReader(response.Body)
	for _, piece := range []string{"one\n", "two\n", "end\n"} {
		next <- piece
		line, _ := lines.ReadString('\n')
		r.want(line, piece)
	}
}

func TestAWebSocketIsInFlightUntilItCloses(t *testing.T) {
	r := newRig(t)
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn)
			conn.Close()
		}
	})))
	socket, _, err := websocket.Dial(t.Context(), r.public.URL+byName, nil)
	if err != nil {
		t.Fatal(err)
	}
	r.publish(entry("fn"))
	r.await("counts the withdrawn instance as busy", func(report *table.Report) bool {
		return len(report.Uses) == 1 && len(report.Uses[0].InFlight) == 1
	})
	_ = socket.Write(t.Context(), websocket.MessageText, []byte("still here"))
	_, message, _ := socket.Read(t.Context())
	r.want(string(message), "still here")
	_ = socket.CloseNow()
	r.await("shows it drained", func(report *table.Report) bool { return len(report.Uses) == 0 })
}

func TestADeadInstanceCostsNoRequest(t *testing.T) {
	for _, body := range []string{"small", strings.Repeat("large", smallBody)} {
		r := newRig(t)
		dead := r.listen(echo)
		r.publish(entry("fn", dead))
		r.want(r.do("POST", byName, strings.NewReader("warm")), "200 warm")
		dead.Close()
		answered := make(chan answer)
		go func() { answered <- r.do("POST", byName, strings.NewReader(body)) }()
		r.await("gives up on the instance", func(report *table.Report) bool {
			return len(report.Uses) == 1 && len(report.Uses[0].Unfit) == 1
		})
		r.publish(entry("fn", r.listen(echo)))
		r.want(<-answered, "200 "+body)
	}
}

func TestARequestThatMayHaveRunIsNeverSentAgain(t *testing.T) {
	r := newRig(t)
	var runs atomic.Int32
	crashed := make(chan struct{})
	server := r.listen(func(http.ResponseWriter, *http.Request) {
		if runs.Add(1) == 2 {
			defer close(crashed)
			panic(http.ErrAbortHandler)
		}
	})
	r.publish(entry("fn", server))
	r.do("GET", byName, nil)
	answered := make(chan answer)
	go func() { answered <- r.do("GET", byName, nil, trusted) }()
	<-crashed
	r.send(table.Update{Died: map[string]string{server.Listener.Addr().String(): "exit code 3"}})
	got := <-answered
	r.want(fmt.Sprint(got.StatusCode, " ", api.FailureCause(got.Response), " ", runs.Load()), "502 exit code 3 2")
}

func TestAnAnswerThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	r := newRig(t)
	f := entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/started" {
			_, _ = io.WriteString(w, "part")
			w.(http.Flusher).Flush()
		}
		<-r.Context().Done()
	}))
	f.Timeout = time.Second
	r.publish(f)
	r.want(r.do("GET", byName+"/started", nil), "200 part <cut short>")
	r.want(r.do("GET", byName, nil), "504 the function did not answer within its timeout of 1s")
}

func TestWaitingIsBoundedAndEndsWithTheCause(t *testing.T) {
	r := newRig(t)
	f := entry("fn")
	r.publish(f)
	var waiting sync.WaitGroup
	for range 3 {
		waiting.Go(func() { r.want(api.FailureCause(r.do("GET", byName, nil, trusted).Response), "hello.js:3") })
	}
	r.await("three wait", func(report *table.Report) bool { return len(report.Uses) == 1 && report.Uses[0].Demand == 3 })
	refused := r.do("GET", byName, nil)
	r.want(fmt.Sprint(refused.Header.Get("Retry-After"), " ", refused), "1 429 3 requests are waiting")
	f.Problem = "hello.js:3 syntax error"
	r.publish(f)
	waiting.Wait()
	if public := r.do("GET", byName, nil); public.StatusCode != http.StatusInternalServerError ||
		strings.Contains(fmt.Sprint(public, public.Header), "hello.js") {
		t.Errorf("a public caller got %s", public)
	}
}

func TestAnInstanceGetsNoMoreThanItsShare(t *testing.T) {
	r := newRig(t)
	var inFlight atomic.Int32
	f := entry("fn", r.listen(func(w http.ResponseWriter, _ *http.Request) {
		defer inFlight.Add(-1)
		fmt.Fprint(w, inFlight.Add(1))
		time.Sleep(20 * time.Millisecond)
	}))
	f.RequestsPerInstance, f.Foreign = 1, true
	f.Instances = append(f.Instances, table.Instance{ID: "not ours", Address: f.Instances[0].Address, Router: "another"})
	r.publish(f)
	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() { r.want(r.do("GET", byName, nil), "200 1") })
	}
	calls.Wait()
	r.want(r.do("POST", byName+"/v2/specialize", nil), "404")
}

func TestABodyThatBreaksOffNeverLooksWhole(t *testing.T) {
	r, read := newRig(t), make(chan error)
	r.publish(entry("fn", r.listen(func(_ http.ResponseWriter, r *http.Request) {
		read <- nil
		_, err := io.ReadAll(r.Body)
		read <- err
	})))
	conn, err := net.Dial("tcp", r.public.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n4\r\npart\r\n", byName)
	<-read
	conn.Close()
	r.want(<-read, "unexpected EOF")
}

func TestALeavingRouterStaysWhileRequestsStillCome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rt, began := New(Config{}), time.Now()
		go func() {
			for range 10 {
				time.Sleep(900 * time.Millisecond)
				rt.Public().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil))
			}
		}()
		rt.Leave(4 * time.Second)
		if time.Since(began) != 16*time.Second {
			t.Errorf("it left after %s", time.Since(began))
		}
	})
}

func TestPreflightsAndMethodsFollowTheRoute(t *testing.T) {
	r := newRig(t)
	route := routeTo("fn", "POST /api")
	route.CORS = &api.CORS{AllowOrigins: []string{"https://a.example"}, AllowHeaders: []string{"*"}, MaxAge: "10m"}
	r.send(table.Update{Routes: []*table.Route{route},
		Functions: []*table.Function{entry("fn", r.listen(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Access-Control-Allow-Origin", "*")
		}))}})
	for origin, want := range map[string]string{"https://a.example": "[https://a.example]", "https://b.example": "[]"} {
		preflight := r.do("OPTIONS", "/api", nil, "Origin: "+origin, "Access-Control-Request-Method: POST",
			"Access-Control-Request-Headers: x-key")
		r.want(fmt.Sprint(preflight.StatusCode, preflight.Header["Access-Control-Allow-Origin"]), "204 "+want)
		r.want(r.do("POST", "/api", nil, "Origin: "+origin).Header["Access-Control-Allow-Origin"], want)
		if want != "[]" {
			r.want(preflight.Header, "Allow-Headers:[x-key] Access-Control-Allow-Methods:[POST]")
			r.want(preflight.Header, "Max-Age:[600]")
		}
	}
	refused := r.do("PUT", "/api", nil)
	r.want(fmt.Sprint(refused.StatusCode, refused.Header["Allow"]), "405 [POST]")
}

func BenchmarkProxy(b *testing.B) {
	r := newRig(b)
	server := r.listen(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") })
	r.send(table.Update{
		Routes: []*table.Route{routeTo("fn", "GET /hello")}, Functions: []*table.Function{entry("fn", server)},
	})
	for name, address := range map[string]string{"direct": server.URL, "routed": r.public.URL} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				response, err := r.public.Client().Get(address + "/hello")
				if err != nil || response.StatusCode != http.StatusOK {
					b.Fatal(response, err)
				}
				_, _ = io.Copy(io.Discard, response.Body)
				response.Body.Close()
			}
		})
	}
}
