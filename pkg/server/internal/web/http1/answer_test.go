package http1

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

// readAnswers returns what a proxy learns from each answer in what an instance has sent, and how many were plain.
func readAnswers(sent, method string, own bool) (answers []string, plain int) {
	reader := bufio.NewReader(strings.NewReader(sent))
	for a := new(Answer); ; {
		var err error
		if own {
			err = a.Read(reader, method)
		} else if a.Standard, err = http.ReadResponse(reader, &http.Request{Method: method}); err == nil { //nolint:bodyclose
			r := a.Standard
			a.Status, a.Header, a.Body = r.StatusCode, Header{}.appendMap(r.Header), r.Body
			a.ContentLength, a.Close = r.ContentLength, r.Close
		}
		if err != nil {
			return answers, plain
		}
		if a.Standard == nil {
			plain++
		}
		if a.Close { // net/http removes it then.
			a.Header.Del("Connection")
		}
		body, err := io.ReadAll(a.Body)
		answers = append(answers, fmt.Sprintf("%d %q %d %v %q %q %v",
			a.Status, a.Header.addTo(http.Header{}), a.ContentLength, a.Close, body, a.Trailer(), err))
		if err != nil {
			return answers, plain
		}
	}
}

func compareAnswers(t interface{ Error(...any) }, sent, method string) (plain int) {
	want, _ := readAnswers(sent, method, false)
	got, plain := readAnswers(sent, method, true)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	return plain
}

func drawAnswer(t *rapid.T) string {
	mostly := mostlyFor(t)
	body := mostly("hello", "", "5\r\nhello\r\n0\r\nX-Sum: 1\r\n\r\n", strings.Repeat("b", 9000),
		"HTTP/1.1 200 OK\r\n\r\n")
	length := fmt.Sprint("Content-Length: ", len(body), "\r\n")
	fields := rapid.SliceOfN(rapid.SampledFrom([]string{
		"Content-Type: a", "content-type: b", "Content-Type:", "Server: a", "Server:", "Content-Encoding: gzip",
		"Set-Cookie: a=1", "set-cookie: a=2; Path=/", "Set-Cookie:", "Date: today", "a--b_c:\t d ", "Connection: keep-alive",
		"Connection: close", "Connection: a, Close", "Pragma: no-cache", "Cache-Control: a", "Trailer: X-Sum", "Trailer:",
		"A : b", "A B: c", "A: \x00", "A: b\rc", " folded", "A: b\nC: d", "none", ": b", "Big: " + strings.Repeat("h", 5000),
	}), 0, 3).Draw(t, "fields")
	return mostly("", "\r\n") + mostly("HTTP/1.1 ", "HTTP/1.0 ", "HTTP/1.1  ", "HTTP/2.0 ") +
		mostly("200 OK", "200", "404 ", "100 Continue", "101 Other", "204 No", "304 No", "099", "+20", "2000", "200\tOK") +
		strings.Join(append([]string{""}, fields...), "\r\n") + mostly("\r\n", "\n") +
		mostly(length, "", length+length, length+"Content-Length: 1\r\n", "Content-Length: +5\r\n", "Content-Length: 005\r\n",
			"Content-Length: 20\r\n", "Content-Length : 5\r\n", "Content-Length:\r\n", "Transfer-Encoding: chunked\r\n",
			length+"Transfer-Encoding: chunked\r\n", "Transfer-Encoding: identity\r\n", "Transfer-Encoding : chunked\r\n",
			"Content-Length: 18446744073709551621\r\n") +
		mostly("\r\n", "\n", "") + body
}

func TestAnswersAreReadAsNetHTTPReadsThem(t *testing.T) {
	plain := 0
	rapid.Check(t, func(t *rapid.T) {
		method := mostlyFor(t)(http.MethodGet, http.MethodHead)
		for range 20 {
			plain += compareAnswers(t, strings.Join(rapid.SliceOfN(rapid.Custom(drawAnswer), 1, 3).Draw(t, "sent"), ""), method)
		}
	})
	if plain == 0 {
		t.Error("every answer went to net/http")
	}
}

func FuzzAnswersAreReadAsNetHTTPReadsThem(f *testing.F) {
	const hello = "HTTP/1.1 200 OK\r\nContent-Type: a\r\nServer: b\r\nSet-Cookie: c=d\r\nContent-Length: 2\r\n\r\nhi"
	f.Add(hello + hello)
	f.Add("HTTP/1.1 000\r\nContent-Length: 0\r\n\r\n")
	f.Add("HTTP/1.1 404 No\r\nConnection: close\r\nPragma: no-cache\r\nCache-Control: a\r\nContent-Length: 0\r\n\r\n")
	f.Add("HTTP/1.1 200 OK\r\nTrailer: A\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nA: b\r\n\r\n" + hello)
	f.Fuzz(func(t *testing.T, sent string) { compareAnswers(t, sent, http.MethodGet) })
}
