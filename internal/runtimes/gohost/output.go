//go:build go1.21

package gohost

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
)

// requests maps each goroutine that is running a handler to its request. Go has no other way
// to tell, inside a function that prints, which request it serves.
var requests sync.Map

// goroutine is the number at the start of a stack trace, which reads "goroutine 7 [running]:".
func goroutine() string {
	var start [32]byte
	return string(bytes.Fields(start[:runtime.Stack(start[:], false)])[1])
}

// connection has the goroutine that runs all of one connection's handlers. Finding that out
// takes a stack trace, which costs more than the rest of a short request.
type connection struct{ goroutine any }

type connectionKey struct{}

func noteConnection(ctx context.Context, _ net.Conn) context.Context {
	return context.WithValue(ctx, connectionKey{}, &connection{})
}

func noteRequests(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		own, known := r.Context().Value(connectionKey{}).(*connection)
		if !known {
			own = &connection{}
		}
		if own.goroutine == nil {
			own.goroutine = goroutine()
		}
		requests.Store(own.goroutine, r)
		defer requests.Delete(own.goroutine)
		handler.ServeHTTP(w, r)
	})
}

// Output is a standard stream that says which call wrote to it. The builder puts one in place of
// os.Stdout and os.Stderr where a function prints.
type Output struct{ File **os.File }

func (o Output) Write(text []byte) (int, error) {
	if request, found := requests.Load(goroutine()); found {
		return CallOutput{File: *o.File, Request: request.(*http.Request)}.Write(text)
	}
	return (*o.File).Write(text)
}

// Print is that of fmt.
func (o Output) Print(values ...any) (int, error) { return fmt.Fprint(o, values...) }

// Printf is that of fmt.
func (o Output) Printf(format string, values ...any) (int, error) {
	return fmt.Fprintf(o, format, values...)
}

// Println is that of fmt.
func (o Output) Println(values ...any) (int, error) { return fmt.Fprintln(o, values...) }

// CallOutput puts the marks of the agent's protocol around one call's output.
type CallOutput struct {
	File    *os.File
	Request *http.Request
	Level   string
}

// atomicWrite is the size up to which, on any system, no other write can come into the middle of one to a pipe.
const atomicWrite = 512

var traceID = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\w\w-(\w{32})-`) })

func (o CallOutput) Write(text []byte) (written int, err error) {
	header := o.Request.Header
	if header.Get(requestIDHeader) == "" ||
		!strings.HasPrefix(o.File.Name(), "/dev/std") { // A function may replace os.Stdout.
		return o.File.Write(text)
	}
	key, trace := "\x1b_"+header.Get(UIDHeader), append(traceID().FindStringSubmatch(header.Get("Traceparent")), "", "")[1]
	start, end := key+";"+header.Get(requestIDHeader)+";"+trace+";"+o.Level+"\x1b\\", key+"\x1b\\"
	for err == nil && written < len(text) {
		piece := text[written:min(len(text), written+max(atomicWrite-len(start)-len(end), 1))]
		if _, err = o.File.WriteString(start + string(piece) + end); err == nil {
			written += len(piece)
		}
	}
	return written, err
}
