//go:build go1.21

package gohost

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"runtime"
	"strings"
)

// The headers that runtimes share with the router.
const (
	// UIDHeader names the function that a request is meant for.
	UIDHeader = "X-Fission-Function-Uid"
	// MisdirectedHeader marks the refusal of a request that is meant for another.
	MisdirectedHeader = "X-Fission-Misdirected"
	requestIDHeader   = "X-Fission-Request-Id"
	errorHeader       = "X-Fission-Error"
)

// maxCause keeps a cause, once escaped, within what proxies allow a header.
const maxCause = 4 << 10

// guard does what every built-in runtime does around a function: it checks that a request is meant for it, applies
// the limits on bodies and concurrent requests, and reports panics.
type guard struct {
	load    Load
	handler http.Handler
	slots   chan struct{}
}

func newGuard(load Load, handler http.Handler) *guard {
	return &guard{load, handler, make(chan struct{}, max(load.Requests, 1))}
}

func (g *guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if uid := r.Header.Get(UIDHeader); uid != "" && uid != g.load.UID {
		w.Header().Set(MisdirectedHeader, "1")
		http.Error(w, "this instance holds another function", http.StatusMisdirectedRequest)
		return
	}
	if r.ContentLength > g.load.BodyBytes {
		RefuseBody(w, g.load.BodyBytes)
		return
	}
	select {
	case g.slots <- struct{}{}:
		defer func() { <-g.slots }()
	case <-r.Context().Done():
		return
	}
	if r.ContentLength < 0 {
		r.Body = http.MaxBytesReader(w, r.Body, g.load.BodyBytes)
	}
	answer := &response{ResponseWriter: w}
	defer answer.reportPanic(r, &g.load)
	g.handler.ServeHTTP(answer, r)
}

// RefuseBody answers a request whose body is too large.
func RefuseBody(w http.ResponseWriter, limit int64) {
	http.Error(w, fmt.Sprintf("the request's body is larger than the limit of %d bytes (--max-body-size)", limit),
		http.StatusRequestEntityTooLarge)
}

// Fail answers 500. The router shows the cause only to those who may see the function's logs.
func Fail(w http.ResponseWriter, cause string) {
	clear(w.Header())
	w.Header().Set(errorHeader, url.QueryEscape(cause[:min(len(cause), maxCause)]))
	http.Error(w, "Internal server error", http.StatusInternalServerError)
}

// Log writes why a request failed to the function's log.
func Log(r *http.Request, cause string) {
	fmt.Fprintf(CallOutput{os.Stderr, r, "error"}, "request %s failed: %s\n", r.Header.Get(requestIDHeader), cause)
}

// response knows whether it is too late to answer 500.
type response struct {
	http.ResponseWriter
	begun bool
}

func (r *response) WriteHeader(status int) {
	r.begun = r.begun || status >= http.StatusOK
	r.ResponseWriter.WriteHeader(status)
}

func (r *response) Write(body []byte) (int, error) {
	r.begun = true
	return r.ResponseWriter.Write(body)
}

func (r *response) Flush() {
	r.begun = true
	r.ResponseWriter.(http.Flusher).Flush()
}

func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	r.begun = true
	return r.ResponseWriter.(http.Hijacker).Hijack()
}

// CloseNotify is deprecated, but frameworks such as Gin assert it to stream.
func (r *response) CloseNotify() <-chan bool {
	return r.ResponseWriter.(interface{ CloseNotify() <-chan bool }).CloseNotify()
}

func (r *response) Unwrap() http.ResponseWriter { return r.ResponseWriter }

func (r *response) reportPanic(request *http.Request, load *Load) {
	value := recover()
	if value == nil {
		return
	}
	if value != any(http.ErrAbortHandler) {
		cause := load.WithAdvice(fmt.Sprintf("panic: %v", value)) + "\n" + functionStack()
		Log(request, cause)
		if !r.begun {
			Fail(r.ResponseWriter, cause)
			return
		}
	}
	// Breaking the connection tells the caller that the answer is incomplete.
	panic(http.ErrAbortHandler)
}

// functionStack lists the calls between the panic and the guard.
func functionStack() string {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers)])
	var stack strings.Builder
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasSuffix(frame.Function, ".(*guard).ServeHTTP") || strings.Contains(frame.Function, ".noteRequests.") {
			break
		}
		if !strings.HasPrefix(frame.Function, "runtime.") {
			fmt.Fprintf(&stack, "\n%s\n\t%s:%d", frame.Function, frame.File, frame.Line)
		}
	}
	return stack.String()
}
