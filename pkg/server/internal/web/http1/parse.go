package http1

import (
	"bufio"
	"bytes"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"
	"golang.org/x/net/http/httpguts"
)

// fasthttp reads heads without allocating. It accepts some that net/http refuses, and reads some in another way. The
// checks in this file leave all those to net/http, and the tests compare the two on what remains.

// maxHeadBytes bounds a head that is read here.
const maxHeadBytes = 64 << 10

type parser struct {
	request fasthttp.RequestHeader
	answer  fasthttp.ResponseHeader
	head    bytes.Reader
	// reader has a copy of the head, since fasthttp changes what it reads.
	reader *bufio.Reader
}

var parsers = sync.Pool{New: func() any {
	p := &parser{reader: bufio.NewReaderSize(nil, maxHeadBytes)}
	p.answer.SetNoDefaultContentType(true)
	return p
}}

func newParser(head []byte) *parser {
	p := parsers.Get().(*parser)
	p.head.Reset(head)
	p.reader.Reset(&p.head)
	return p
}

// headSize is zero until the empty line has come. In a plain head all lines end in CRLF, none is folded, and no blank
// stands before a colon.
func headSize(received []byte) (size int, plain bool) {
	for line := range bytes.Lines(received) {
		size += len(line)
		colon := bytes.IndexByte(line, ':')
		switch {
		case isBlank(line[0]) || colon > 0 && isBlank(line[colon-1]):
			return 0, false
		case line[len(line)-1] != '\n':
			return 0, true
		case !bytes.HasSuffix(line, []byte("\r\n")):
			return 0, false
		case len(line) == len("\r\n"):
			return size, true
		}
	}
	return 0, true
}

func isBlank(b byte) bool { return b == ' ' || b == '\t' }

func (t *text) field(name, value []byte) Field {
	return Field{http.CanonicalHeaderKey(t.keep(name)), t.keep(value)}
}

// isAllOf reports whether each line of a head has become one plain field. fasthttp merges some, and drops others.
func (h Header) isAllOf(head []byte) bool {
	for _, f := range h {
		if !httpguts.ValidHeaderFieldName(f.Name) || f.Name == "Transfer-Encoding" || f.Name == "Trailer" {
			return false
		}
	}
	const firstAndLast = 2
	return len(h) == bytes.Count(head, []byte("\n"))-firstAndLast &&
		(!h.Has("Pragma") || h.Has("Cache-Control")) // Or net/http may add the second.
}

// parse takes a whole head that headSize calls plain. It reports whether net/http would read the same request, with a
// body of the same length, and go on to read another. The request's URL is written to address.
func (r *Request) parse(head []byte, address *url.URL) bool {
	p := newParser(head)
	defer parsers.Put(p)
	if p.request.Read(p.reader) != nil || !p.request.IsHTTP11() {
		return false
	}
	r.Header = r.Header[:0]
	for name, value := range p.request.AllInOrder() {
		r.Header = append(r.Header, r.text.field(name, value))
	}
	if !r.Header.isAllOf(head) {
		return false
	}
	r.Method, r.RequestURI = r.text.keep(p.request.Method()), r.text.keep(p.request.RequestURI())
	r.Host, r.ContentLength = r.Header.Get("Host"), int64(max(p.request.ContentLength(), 0))
	r.Header.Del("Host")
	return parseTarget(r.RequestURI, address) && httpguts.ValidHostHeader(r.Host) && !r.Header.Has("Upgrade") &&
		!r.Header.HasToken("Connection", "close")
}

// parseTarget is url.ParseRequestURI for a path, without its allocation where nothing is escaped.
func parseTarget(target string, address *url.URL) bool {
	isInvisible := func(r rune) bool { return r <= ' ' || r == 0x7f }
	if !strings.HasPrefix(target, "/") || strings.ContainsFunc(target, isInvisible) {
		return false
	}
	path, query, asks := strings.Cut(target, "?")
	*address = url.URL{Path: path, RawQuery: query, ForceQuery: asks && query == ""}
	if address.EscapedPath() == path {
		return true
	}
	parsed, err := url.ParseRequestURI(target)
	if err == nil {
		*address = *parsed
	}
	return err == nil
}

// parse takes a whole head that headSize calls plain. It reports whether net/http would read the same answer, with
// a body of the length that it states.
func (a *Answer) parse(head []byte) bool {
	status, found := bytes.CutPrefix(head, []byte("HTTP/1.1 "))
	if !found || status[0] < '2' { // fasthttp reads 000 as 200.
		return false
	}
	p := newParser(head)
	defer parsers.Put(p)
	if p.answer.Read(p.reader) != nil {
		return false
	}
	a.Status, a.ContentLength = p.answer.StatusCode(), int64(p.answer.ContentLength())
	if !hasBody(a.Status) || a.ContentLength < 0 {
		return false
	}
	a.Header = a.Header[:0]
	for name, value := range p.answer.All() {
		a.Header = append(a.Header, a.text.field(name, value))
	}
	a.Close = a.Header.HasToken("Connection", "close")
	return a.Header.isAllOf(head)
}

func hasBody(status int) bool {
	return status >= http.StatusOK && status != http.StatusNoContent && status != http.StatusNotModified
}
