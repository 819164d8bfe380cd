package router

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/workload"
)

func (r *rig) dial() *net.TCPConn {
	conn, err := net.Dial("tcp", r.public.Listener.Addr().String())
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { conn.Close() })
	return conn.(*net.TCPConn)
}

// plainCall returns a function that makes a call by a route. Neither it nor the instance allocates.
func plainCall(r *rig) func() {
	const answer = "HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\nConnection: keep-alive\r\n" +
		"Content-Length: 5\r\n\r\nhello"
	server := httptest.NewUnstartedServer(nil)
	r.Cleanup(server.Close)
	go func() {
		conn, err := server.Listener.Accept()
		if err != nil {
			return
		}
		context.AfterFunc(r.Context(), func() { conn.Close() })
		for request, reply := make([]byte, 4096), []byte(answer); err == nil; {
			if _, err = conn.Read(request); err == nil {
				_, err = conn.Write(reply)
			}
		}
	}()
	r.send(table.Update{
		Routes: []*table.Route{routeTo("fn", "POST /hello")}, Functions: []*table.Function{entry("fn", server)},
	})
	conn, received := r.dial(), make([]byte, 4096)
	request := []byte("POST /hello?a HTTP/1.1\r\nHost: a\r\nconnection: keep-alive\r\nContent-Length: 2\r\n\r\nhi")
	return func() {
		_, _ = conn.Write(request)
		if n, err := conn.Read(received); !bytes.HasSuffix(received[:n], []byte("\r\n\r\nhello")) {
			r.Fatalf("one read gave %q, %v", received[:n], err)
		}
	}
}

func TestAPlainCallAllocatesNothingOfItsOwn(t *testing.T) {
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector empties pools")
	}
	call := plainCall(newRig(t))
	// The mean is rounded down. That allows for the blocks of text, and for the few calls that are recorded.
	if count := testing.AllocsPerRun(3000, call); count != 0 {
		t.Errorf("a call allocates %v times", count)
	}
}

func BenchmarkPlainCall(b *testing.B) {
	call := plainCall(newRig(b))
	b.ReportAllocs()
	for b.Loop() {
		call()
	}
}

func TestAHalfClosedCallerGetsItsAnswer(t *testing.T) {
	t.Parallel()
	r, finish := newRig(t), make(chan struct{})
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, _ *http.Request) {
		<-finish
		fmt.Fprint(w, "worth the wait")
	})))
	for _, more := range []string{"", "Connection: close\r\n"} {
		conn := r.dial()
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: localhost\r\n%s\r\n", byName, more)
		_ = conn.CloseWrite()
		reader := bufio.NewReader(conn)
		_, _ = reader.Peek(2) // The router has seen the end of the request, and asks whether the caller is there.
		select {
		case finish <- struct{}{}:
		case <-time.After(time.Minute):
		}
		answer, _ := io.ReadAll(reader)
		r.want(string(answer), "HTTP/1.1 200 OK")
		r.want(string(answer), "worth the wait")
	}
}

func TestTrailersPassBothWaysButOursDoNot(t *testing.T) {
	r := newRig(t)
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
		announced := fmt.Sprint(r.Trailer)
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set(http.TrailerPrefix+"Unannounced", "2")
		w.Header().Set(http.TrailerPrefix+api.ErrorHeader, "stack")
		fmt.Fprintln(w, announced, r.Trailer, r.Header["Te"])
	})))
	conn := r.dial()
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nTE: gzip, trailers\r\nConnection: TE\r\n"+
		"Trailer: Sum, X-Fission-Caller\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n"+
		"Sum: 1\r\nX-Fission-Caller: admin\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n", byName)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	r.want(fmt.Sprint(string(body), " ", response.Trailer), "map[Sum:[]] map[Sum:[1]] [trailers]\n map[Unannounced:[2]]")
}

func TestAnAppGetsOnlyTheHeadersThatItNeeds(t *testing.T) {
	r := newRig(t)
	app := entry("app", r.listen(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, strings.Join(slices.Sorted(maps.Keys(r.Header)), " "), ".")
	}))
	app.Instances[0].Shape = workload.App
	r.send(table.Update{
		Functions: []*table.Function{app}, Routes: []*table.Route{routeTo("app", "GET /*"), routeTo("app", "GET /u/{id}")},
	})
	const own = "X-Fission-Function-Uid X-Fission-Request-Id X-Forwarded-For."
	r.want(r.do("GET", "/a?b", nil, "X-Fission-Function-Name: forged"), "200 Accept-Encoding User-Agent "+own)
	r.want(r.do("GET", "/u/7", nil),
		"User-Agent X-Fission-Full-Url X-Fission-Function-Uid X-Fission-Params-Id X-Fission-Request-Id")
}
