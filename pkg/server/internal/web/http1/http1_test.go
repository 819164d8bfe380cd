package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

const watchAfter = 2 * time.Millisecond

// lingering closes a connection only once its caller has. Unread data would otherwise
// cause a reset, which may or may not destroy answers that the caller has yet to read.
type lingering struct{ net.Listener }

type lingeringConn struct{ *net.TCPConn }

func (l lingering) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return lingeringConn{conn.(*net.TCPConn)}, nil
}

func (c lingeringConn) Close() error {
	go func() {
		_ = c.SetReadDeadline(time.Time{})
		_, _ = io.Copy(io.Discard, c.TCPConn)
		c.TCPConn.Close()
	}()
	return c.CloseWrite()
}

// start serves on loopback, with this package or with net/http alone.
func start(tb testing.TB, own bool, handler Handler) (address string, _ *Server) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		tb.Fatal(err)
	}
	full := &http.Server{
		Handler: handler, ConnState: func(net.Conn, http.ConnState) {}, ErrorLog: log.New(io.Discard, "", 0),
		ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute,
	}
	tb.Cleanup(func() { listener.Close() })
	if !own {
		go func() { _ = full.Serve(lingering{listener}) }()
		return listener.Addr().String(), nil
	}
	server := New(full, handler)
	server.watchAfter = watchAfter
	tb.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(lingering{listener}) }()
	return listener.Addr().String(), server
}

var servedHere atomic.Int64

// toHead marks an answer that has no body, whatever its length.
const toHead = "To-Head"

// describe answers with all that it was given, in the way that the path's words ask for.
func describe(w http.ResponseWriter, given *Request) {
	if _, own := w.(*response); own {
		servedHere.Add(1)
	}
	r := given.Standard()
	if r.Method == http.MethodHead {
		AddHeader(w, toHead, "true")
	}
	var body []byte
	var err error
	if !strings.Contains(r.URL.Path, "unread") {
		body, err = io.ReadAll(r.Body)
	}
	answer := fmt.Sprintf("%s %q %#v %s %q %q %d %q %v %q", r.Method, r.RequestURI, *r.URL, r.Proto, r.Host, r.Header,
		r.ContentLength, body, err != nil, given.Trailer())
	for word := range strings.SplitSeq(r.URL.Path, "/") {
		switch word {
		case "length":
			w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
		case "untyped":
			w.Header()["Content-Type"] = nil
		case "unguessed":
			GuessNoType(w)
		case "listed":
			AddHeader(w, "Set-Cookie", "a=1")
			AddHeader(w, "Set-Cookie", "b=2\r\nInjected: c")
		case "odd":
			w.Header()["X-Odd"] = []string{"a\r\nInjected: b", ""}
		case "hints":
			w.Header().Set("Link", "</style.css>")
			w.WriteHeader(http.StatusEarlyHints)
		case "204", "304", "404", "799":
			status, _ := strconv.Atoi(word)
			w.WriteHeader(status)
		case "announce":
			w.Header().Set("Trailer", "x-sum")
			defer w.Header().Set("X-Sum", "1")
		case "trailer":
			defer w.Header().Set(http.TrailerPrefix+"X-Late", "2")
		case "flush":
			_ = http.NewResponseController(w).Flush()
		case "large":
			if w.Header()["Content-Length"] == nil {
				defer fmt.Fprint(w, strings.Repeat("large", 2000))
			}
		case "slow":
			time.Sleep(3 * watchAfter)
		}
	}
	fmt.Fprint(w, answer)
}

// converse sends pieces and then half-closes. It returns what a client makes of all that comes back.
func converse(t interface{ Fatal(...any) }, address string, pieces ...[]byte) (answers []string) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.(*net.TCPConn).SetLinger(0) // Thousands of connections would otherwise use up the ports.
	go func() {
		for i, piece := range pieces {
			time.Sleep(time.Duration(min(i, 1)) * time.Millisecond)
			_, _ = conn.Write(piece)
		}
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	for reader := bufio.NewReader(conn); ; {
		response, err := http.ReadResponse(reader, nil)
		if err != nil {
			return answers
		}
		if response.Header.Get(toHead) != "" {
			response.Body = http.NoBody
		}
		body, err := io.ReadAll(response.Body)
		_, dated := response.Header["Date"]
		response.Header.Del("Date")
		// A trailer that nobody announced may be dropped by net/http, if the body was short.
		response.Header.Del("Content-Length")
		response.Trailer.Del("X-Late")
		answers = append(answers, fmt.Sprintf("%s %q %v %v\n%s\n%q %v",
			response.Status, response.Header, dated, response.Close, body, response.Trailer, err != nil))
		if err != nil || response.Close {
			return answers
		}
	}
}

func mostlyFor(t *rapid.T) func(usual string, others ...string) string {
	return func(usual string, others ...string) string {
		if rapid.IntRange(0, 7).Draw(t, "unusual") < 7 {
			return usual
		}
		return rapid.SampledFrom(others).Draw(t, "other")
	}
}

func drawRequest(t *rapid.T) string {
	mostly := mostlyFor(t)
	words := rapid.SliceOfN(rapid.SampledFrom(strings.Fields(
		"length untyped unguessed listed odd hints 204 304 404 799 announce trailer flush large slow unread plain",
	)), 0, 3).Draw(t, "words")
	body := mostly(rapid.SampledFrom([]string{"", "hello"}).Draw(t, "body"),
		"GET /smuggled HTTP/1.1\r\nHost: a\r\n\r\n", strings.Repeat("b", 9000), "5\r\nhello\r\n0\r\nX-Sum: 1\r\n\r\n")
	length := fmt.Sprint("Content-Length: ", len(body), "\r\n")
	return mostly("", "\r\n", "\n", " ") + mostly("POST", "GET", "OPTIONS", "PRI", "get", "HEAD", "PROPFIND") + " " +
		mostly("/", "*", "http://b/", "", "/%zz/", "//", "/a%2Fb/", "/é/", "/\t/") + strings.Join(words, "/") +
		mostly("", "?", "?a=%zz&b", "??", "#f", "?\x7f") + mostly(" ", "  ") +
		mostly("HTTP/1.1", "HTTP/1.0", "HTTP/2.0", "HTTP/1.01") + mostly("\r\n", "\n", "\r\r\n") +
		mostly("Host: a\r\n", "", "Host:\r\n", "Host: a\r\nHost: b\r\n", "Host: a b\r\n") +
		mostly("", "Expect: 100-continue\r\n", "Expect: more\r\n", "Connection: close\r\n", "Upgrade: websocket\r\n",
			"A: b\r\n c\r\n", "A : b\r\n", "A: \x00\r\n", "A: b\nC: d\r\n", "Pragma: no-cache\r\n", "Trailer: X-Sum\r\n",
			"cookie: a=1;b\r\nCOOKIE: c\r\n", "user-agent: a\r\nUser-Agent:\r\n", "a--b_c:\t d \r\n",
			"A B: c\r\n", "A: b\rc\r\n",
			"Connection: a, Close\r\n", "Connection: close\r\nConnection: a\r\n", "Pragma: no-cache\r\nCache-Control: a\r\n",
			"Big: "+strings.Repeat("h", 9000)+"\r\n", "Long: "+strings.Repeat("h", 600)+"\r\n") +
		mostly(length, "", length+length, length+"Content-Length: 1\r\n", "Content-Length: +5\r\n", "Content-Length: -1\r\n",
			"Content-Length: 3\r\n", "Content-Length: 20\r\n", "Content-Length:\r\n", "content-length: 005\r\n",
			"Content-Length: 9223372036854775807\r\n", "Content-Length: 18446744073709551621\r\n",
			"Content-Length : 5\r\n", "Transfer-Encoding: chunked\r\n",
			length+"Transfer-Encoding: chunked\r\n", "Transfer-Encoding: identity\r\n", "Transfer-Encoding : chunked\r\n") +
		mostly("\r\n", "\n", "") + body
}

func TestCallersCannotTellItFromNetHTTP(t *testing.T) {
	own, _ := start(t, true, describe)
	standard, _ := start(t, false, describe)
	before := servedHere.Load()
	rapid.Check(t, func(t *rapid.T) {
		sent := []byte(strings.Join(rapid.SliceOfN(rapid.Custom(drawRequest), 1, 4).Draw(t, "requests"), ""))
		cut := rapid.IntRange(0, len(sent)).Draw(t, "cut")
		if diff := cmp.Diff(converse(t, standard, sent), converse(t, own, sent[:cut], sent[cut:])); diff != "" {
			t.Error(diff)
		}
	})
	if servedHere.Load() == before {
		t.Error("every request went to net/http")
	}
}

func FuzzCallersCannotTellItFromNetHTTP(f *testing.F) {
	own, _ := start(f, true, describe)
	standard, _ := start(f, false, describe)
	f.Add([]byte(get + "POST /length HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\nhi\r\nGET"))
	f.Add([]byte("PUT /flush HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n0\r\n\r\n"))
	f.Add([]byte(get + "GE"))
	f.Add([]byte("HEAD /204 HTTP/1.1\r\nHost: a\r\n\r\n" +
		"PUT /%41?b HTTP/1.1\r\nhost: a\r\nExpect: 100-continue\r\n\r\n" + get))
	f.Fuzz(func(t *testing.T, sent []byte) {
		if bytes.Contains(sent, []byte("slow")) {
			t.Skip()
		}
		if diff := cmp.Diff(converse(t, standard, sent), converse(t, own, sent)); diff != "" {
			t.Error(diff)
		}
	})
}

func dialAndSend(t *testing.T, address, request string) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	fmt.Fprint(conn, request)
	return conn
}

const get = "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

func TestARequestInheritsNothingFromTheOneBeforeIt(t *testing.T) {
	address, _ := start(t, true, describe)
	alone := converse(t, address, []byte(get))
	after := converse(t, address, []byte("GET /odd/announce/untyped/404/flush HTTP/1.1\r\nHost: b\r\nA: b\r\n\r\n"+get))
	if len(after) != 2 || after[1] != alone[0] {
		t.Errorf("got %q, want it to end with %q", after, alone)
	}
}

func TestAnAnswerThatBreaksOffIsNotTakenForWhole(t *testing.T) {
	for _, length := range []string{"", "100"} {
		address, _ := start(t, true, func(w http.ResponseWriter, _ *Request) {
			w.Header().Set("Content-Length", length)
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			if length == "" {
				panic(http.ErrAbortHandler)
			}
		})
		if answers := converse(t, address, []byte(get+get)); len(answers) != 1 || !strings.HasSuffix(answers[0], "true") {
			t.Errorf("with the length %q, the caller got %q", length, answers)
		}
	}
}

func TestADrainClosesIdleConnectionsAndFinishesTheOthers(t *testing.T) {
	began, release := make(chan struct{}), make(chan struct{})
	address, server := start(t, true, func(_ http.ResponseWriter, r *Request) {
		if r.Method == http.MethodPut {
			close(began)
			<-release
		}
	})
	idle := bufio.NewReader(dialAndSend(t, address, get))
	if _, err := http.ReadResponse(idle, nil); err != nil { //nolint:bodyclose // It has none.
		t.Fatal(err)
	}
	busy := dialAndSend(t, address, "PUT"+get[3:])
	<-began
	closed := make(chan struct{})
	go func() { _, _ = idle.ReadByte(); close(closed) }()
	for draining := true; draining; {
		server.SetKeepAlivesEnabled(false)
		select {
		case <-closed:
			draining = false
		case <-time.After(time.Millisecond):
		}
	}
	close(release)
	if answer, _ := io.ReadAll(busy); !bytes.Contains(answer, []byte("200 OK")) ||
		!bytes.Contains(answer, []byte("Connection: close")) {
		t.Errorf("the request in flight got %q", answer)
	}
}
