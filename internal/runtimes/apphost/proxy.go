package apphost

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/sendonce"
)

// newProxy passes requests and answers on unaltered, as streams.
func newProxy(server *app) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) { rewrite(request, server.address()) },
		Transport: &http.Transport{
			DialContext: dial, DisableCompression: true, MaxIdleConnsPerHost: 1000,
			// Servers close idle connections after as little as two seconds, which would lose a request sent just then.
			IdleConnTimeout: time.Second,
		},
		FlushInterval: -1,
		BufferPool:    &buffers{sync.Pool{New: func() any { return new([bufferBytes]byte) }}},
		ErrorLog:      log.New(io.Discard, "", 0),
		ErrorHandler: func(_ http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				gohost.Log(r, "the server gave no answer: "+err.Error())
			}
			panic(http.ErrAbortHandler) // The router then treats it as any instance that broke off.
		},
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can.
		w.Header()["Content-Type"] = nil                     // None is guessed.
		proxy.ServeHTTP(w, r)
	})
}

// rewrite restores what ReverseProxy removes or encodes anew.
func rewrite(request *httputil.ProxyRequest, address string) {
	in, out := request.In, request.Out
	out.URL.Scheme, out.URL.Host, out.URL.RawQuery = "http", address, in.URL.RawQuery
	if path, _, _ := strings.Cut(in.RequestURI, "?"); !strings.HasPrefix(path, "//") {
		out.URL.Opaque = path
	}
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values := in.Header[name]; values != nil {
			out.Header[name] = values
		}
	}
	// Some servers, such as SvelteKit's, take a request for HTTPS unless they are told otherwise.
	if out.Header["X-Forwarded-Proto"] == nil {
		out.Header.Set("X-Forwarded-Proto", "http")
	}
	sendonce.Guard(out)
}

const bufferBytes = 32 << 10

type buffers struct{ pool sync.Pool }

func (b *buffers) Get() []byte       { return b.pool.Get().(*[bufferBytes]byte)[:] }
func (b *buffers) Put(buffer []byte) { b.pool.Put((*[bufferBytes]byte)(buffer)) }
