package http1

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

var large = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 100000\r\n\r\n" + strings.Repeat("b", 100000)

// everyKind has a request for each way of serving one.
var everyKind = map[string]string{
	"plain": get, "lent": large, "lent for good": "GET / HTTP/1.0\r\n\r\n",
	"chunked": "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nb\r\n0\r\n\r\n",
}

func TestARequestEndsWhenItsCallerLeaves(t *testing.T) {
	for name, request := range everyKind {
		t.Run(name, func(t *testing.T) {
			began, ended := make(chan struct{}), make(chan struct{}, 2)
			address, _ := start(t, true, func(_ http.ResponseWriter, r *Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				r.OnLeaving(func() { ended <- struct{}{} })
				close(began)
				<-t.Context().Done()
			})
			conn := dialAndSend(t, address, request)
			<-began
			conn.Close()
			<-ended
		})
	}
}

func TestAHalfClosedCallerGetsItsAnswer(t *testing.T) {
	for name, request := range everyKind {
		t.Run(name, func(t *testing.T) {
			probed := make(chan struct{})
			address, _ := start(t, true, func(w http.ResponseWriter, r *Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				select {
				case <-probed:
				case <-r.Context().Done():
				}
				fmt.Fprint(w, "left: ", r.Context().Err())
			})
			conn := dialAndSend(t, address, request)
			_ = conn.(*net.TCPConn).CloseWrite()
			reader := bufio.NewReader(conn)
			_, _ = reader.Peek(3)
			close(probed)
			answer, _ := io.ReadAll(reader)
			if text := string(answer); !strings.HasPrefix(text, "HTTP/1.") || text[8:15] != " 200 OK" ||
				!strings.HasSuffix(text, "left: <nil>") {
				t.Errorf("got %q", answer)
			}
		})
	}
}

func TestAStreamEndsWhenItsCallerLeaves(t *testing.T) {
	for name, test := range map[string]struct{ pause, stay time.Duration }{
		"at once, at the next piece":    {10 * time.Millisecond, 0},
		"later, without any next piece": {time.Hour, 2 * halfCloseWithin},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ended := make(chan struct{})
			address, _ := start(t, true, func(w http.ResponseWriter, r *Request) {
				defer close(ended)
				for r.Context().Err() == nil {
					fmt.Fprint(w, "piece")
					w.(http.Flusher).Flush()
					select {
					case <-r.Context().Done():
					case <-time.After(test.pause):
					}
				}
			})
			conn := dialAndSend(t, address, get)
			_, _ = conn.Read(make([]byte, 1000))
			time.Sleep(test.stay)
			conn.Close()
			<-ended
		})
	}
}

func TestAConnectionComesBackFromNetHTTP(t *testing.T) {
	address, _ := start(t, true, func(w http.ResponseWriter, r *Request) {
		_, own := w.(*response)
		if r.URL.Path != "/unread" {
			_, _ = io.Copy(io.Discard, r.Body)
		}
		AddHeader(w, "Plain", fmt.Sprint(own))
	})
	for request, plain := range map[string]bool{
		"HEAD" + get[3:]: false, "PROPFIND" + get[3:]: false, large: false, "POST /unread" + large[6:]: false,
		"PUT / HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\n\r\n":                       false,
		"GET / HTTP/1.1\r\nHost: a\r\nCookie: " + strings.Repeat("c", 40000) + "\r\n\r\n": true,
	} {
		// The second pair is sent only once the first has been answered.
		conn := dialAndSend(t, address, "")
		reader := bufio.NewReader(conn)
		for range 2 {
			fmt.Fprint(conn, request+get)
			for _, want := range []bool{plain, true} {
				answer, err := http.ReadResponse(reader, &http.Request{Method: http.MethodHead}) //nolint:bodyclose // None.
				if err != nil || answer.Header.Get("Plain") != fmt.Sprint(want) {
					t.Fatalf("with %.30q got %v, %v", request, answer, err)
				}
			}
		}
	}
}

func TestAStringOutlivesItsRequest(t *testing.T) {
	kept := make(chan string, 100)
	address, _ := start(t, true, func(_ http.ResponseWriter, r *Request) { kept <- r.Header.Get("Mine") })
	var requests string
	for i := range cap(kept) {
		requests += fmt.Sprintf("GET / HTTP/1.1\r\nHost: a\r\nMine: %0100d\r\n\r\n", i)
	}
	converse(t, address, []byte(requests))
	for i := range cap(kept) {
		if got := <-kept; got != fmt.Sprintf("%0100d", i) {
			t.Fatalf("request %d has kept %q", i, got)
		}
	}
}
