package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Without sockets, this tries many more heads than the fuzzer of whole conversations.
func FuzzHeadsAreReadAsNetHTTPReadsThem(f *testing.F) {
	f.Add([]byte(get))
	f.Add([]byte("POST /a%2fb?c HTTP/1.1\r\nhost: a:1\r\nCookie: a\r\nConnection: te\r\nContent-Length: 2\r\n\r\n"))
	f.Add([]byte("PUT //a HTTP/1.1\r\nHost: a\r\nPragma: no-cache\r\nCache-Control: a\r\nExpect: 100-continue\r\n\r\n"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		size, _ := headSize(sent[:min(len(sent), maxHeadBytes)])
		own := Request{URL: &url.URL{}, text: &text{}}
		if size == 0 || !own.parse(sent[:size], own.URL) {
			return
		}
		standard, err := http.ReadRequest(bufio.NewReader(bytes.NewReader(sent)))
		if err != nil || standard.Close || standard.TransferEncoding != nil || standard.Proto != "HTTP/1.1" {
			t.Fatalf("net/http reads %+v, %v", standard, err)
		}
		describe := func(r *Request) string {
			return fmt.Sprintf("%q %q %#v %q %q %d",
				r.Method, r.RequestURI, *r.URL, r.Host, r.Header.addTo(http.Header{}), r.ContentLength)
		}
		if diff := cmp.Diff(describe(FromStandard(standard)), describe(&own)); diff != "" {
			t.Error(diff)
		}
	})
}
