package router

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/web/http1"
	"fission.local/fission/pkg/server/internal/workload"
)

// hopByHop reports whether a header concerns one connection only. Connection is the
// value of the message's Connection header, which may name more such.
func hopByHop(name string, connection []string) bool {
	switch name {
	case "Connection", "Proxy-Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Te", "Trailer",
		"Transfer-Encoding", "Upgrade":
		return true
	}
	return len(connection) > 0 && httpguts.HeaderValuesContainsToken(connection, name)
}

// forged reports whether a caller may not send a header because it is ours to set.
func (c *call) forged(name string) bool {
	const prefix = "X-Fission-"
	// CGI-style servers read an underscore as a dash.
	if len(name) < len(prefix) || !strings.EqualFold(strings.ReplaceAll(name[:len(prefix)], "_", "-"), prefix) {
		return false
	}
	return !c.trusted || name == api.TokenHeader || name == api.RequestIDHeader || name == fullURLHeader ||
		name == trigger.BackgroundHeader || name == async.RouteHeader || strings.HasPrefix(name, "X-Fission-Function-")
}

// upgrade is the protocol that the caller asks to switch to, or "".
func (c *call) upgrade() string {
	if c.request.Header.HasToken("Connection", "Upgrade") {
		return c.request.Header.Get("Upgrade")
	}
	return ""
}

// routeKeyHeader names the route as API Gateway would, as in "GET /users/{id}".
const routeKeyHeader = "X-Fission-Route-Key"

type head []byte

func (h head) line(parts ...string) head {
	for _, part := range parts {
		h = append(h, part...)
	}
	return append(h, "\r\n"...)
}

// appendHead writes the request up to its body. The server has checked all that came from the caller.
func (c *call) appendHead(h head, identity string) head {
	r := c.request
	h = h.line(r.Method, " ", c.path, c.query, " HTTP/1.1").line("Host: ", r.Host)
	connection := slices.AppendSeq(make([]string, 0, 1), r.Header.Each("Connection"))
	for _, f := range r.Header {
		rewritten := f.Name == "Content-Length" || f.Name == "Expect" || f.Name == "X-Forwarded-For"
		if !rewritten && !hopByHop(f.Name, connection) && !c.forged(f.Name) {
			h = h.line(f.Name, ": ", f.Value)
		}
	}
	if protocol := c.upgrade(); protocol != "" {
		h = h.line("Connection: Upgrade").line("Upgrade: ", protocol)
	}
	if r.ContentLength < 0 {
		h = h.line("Transfer-Encoding: chunked")
	} else if r.ContentLength > 0 || r.Header.Has("Content-Length") {
		h = head(strconv.AppendInt(append(h, "Content-Length: "...), r.ContentLength, 10)).line()
	}
	return c.appendOwn(c.appendOrigin(c.announceTrailers(h)), identity).line()
}

// toApp reports whether the request goes to an app. Its framework pays for each header and was not written for
// Fission, so it gets none that only repeats the request, or the function's own name.
func (c *call) toApp() bool { return c.reached != nil && c.reached.shape != "" }

func (c *call) appendOwn(h head, identity string) head {
	r, uri := c.request, c.uri
	if c.storedID() != "" {
		uri = cmp.Or(r.Header.Get(fullURLHeader), c.path+c.query)
	}
	if c.toApp() {
		h = h.line("X-Fission-Function-Uid: ", c.functionUID)
	} else {
		h = append(h, identity...)
	}
	if !c.toApp() || uri != c.path+c.query {
		h = h.line(fullURLHeader, ": ", uri)
	}
	if c.caller != "" {
		h = h.line(access.CallerHeader, ": ", c.caller)
		if c.checks.VerifiedToken(r) {
			h = h.line(access.VerifiedHeader, ": true")
		}
	}
	if c.route != nil && !c.route.Prefix && !c.toApp() {
		h = h.line(routeKeyHeader, ": ", c.route.methodFor(r.Method), " ", c.route.shown)
	}
	// An app that lists its hosts, as Django does, can trust this one.
	if c.route != nil && c.route.Host != "" {
		h = h.line("X-Fission-Route-Host: ", c.route.Host)
	}
	for i, value := range c.parameters {
		h = h.line(c.route.headers[i], ": ", value)
	}
	return h.line(api.RequestIDHeader, ": ", c.id)
}

func (c *call) appendOrigin(h head) head {
	r := c.request
	secure := r.Header.Get("X-Forwarded-Proto") == "https"
	if (secure || !c.toApp()) && !r.Header.Has("Forwarded") && !r.Header.Has("X-Forwarded-Host") {
		quote := ""
		if strings.ContainsAny(r.Host, ":[,;=()") { // A valid host has no quote or backslash of its own.
			quote = `"`
		}
		var scheme string
		if secure {
			scheme = "proto=https" // Some frameworks read this header alone if it is there.
		}
		h = h.line("X-Forwarded-Host: ", r.Host).line("Forwarded: host=", quote, r.Host, quote, ";", scheme)
	}
	// Some servers, such as SvelteKit's, take a request for HTTPS unless they are told otherwise.
	if c.toApp() && c.reached.shape == workload.Command && !r.Header.Has("X-Forwarded-Proto") {
		h = h.line("X-Forwarded-Proto: http")
	}
	h = append(h, "X-Forwarded-For: "...)
	if c.storedID() != "" && len(r.Header.Values("X-Forwarded-For")) == 1 { // It ends with the real caller.
		return h.line(r.Header.Get("X-Forwarded-For"))
	}
	for earlier := range r.Header.Each("X-Forwarded-For") {
		h = append(append(h, earlier...), ", "...)
	}
	caller, _, _ := net.SplitHostPort(r.RemoteAddr)
	return h.line(caller)
}

// withheld reports whether a header of the function's answer is one that the router sets, or keeps from this caller.
// A function may well pass on the answer to another call.
func (c *call) withheld(name string) bool {
	return name == api.RequestIDHeader || name == api.UnsentHeader || name == api.ErrorHeader && !c.trusted ||
		name == api.TraceHeader && c.trusted && c.request.Header.Has("Traceparent")
}

// copyHeaders gives the caller the headers of the function's answer.
func (c *call) copyHeaders(response *http1.Answer) {
	connection := slices.AppendSeq(make([]string, 0, 1), response.Header.Each("Connection"))
	for _, f := range response.Header {
		if !hopByHop(f.Name, connection) && !c.withheld(f.Name) {
			http1.AddHeader(c.writer, f.Name, f.Value)
		}
	}
	for name := range response.Trailer() {
		if !c.withheld(name) {
			http1.AddHeader(c.writer, "Trailer", name)
		}
	}
	http1.GuessNoType(c.writer)
	c.reported = response.Header.Get(api.ErrorHeader)
	c.applyCORS()
}
