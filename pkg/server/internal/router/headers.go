package router

import (
	"cmp"
	"net"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/async"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/router/access"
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
	if httpguts.HeaderValuesContainsToken(c.request.Header["Connection"], "Upgrade") {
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

// appendHead writes the request up to its body. net/http has checked all that came from the caller.
func (c *call) appendHead(h head, identity string) head {
	r := c.request
	h = h.line(r.Method, " ", c.path, c.query, " HTTP/1.1").line("Host: ", r.Host)
	connection := r.Header["Connection"]
	for name, values := range r.Header {
		if name == "Content-Length" || name == "Expect" || name == "X-Forwarded-For" || hopByHop(name, connection) ||
			c.forged(name) {
			continue
		}
		for _, value := range values {
			h = h.line(name, ": ", value)
		}
	}
	if protocol := c.upgrade(); protocol != "" {
		h = h.line("Connection: Upgrade").line("Upgrade: ", protocol)
	}
	if r.ContentLength < 0 {
		h = h.line("Transfer-Encoding: chunked")
	} else if r.ContentLength > 0 || r.Header["Content-Length"] != nil {
		h = h.line("Content-Length: ", strconv.FormatInt(r.ContentLength, 10))
	}
	h = appendTrailerHeaders(h, r, c.forged)
	// Some servers, such as SvelteKit's, take a request for HTTPS unless they are told otherwise.
	if c.reached != nil && c.reached.command != nil && r.Header["X-Forwarded-Proto"] == nil {
		h = h.line("X-Forwarded-Proto: http")
	}
	h = append(c.appendOrigin(h), identity...)
	if c.caller != "" {
		h = h.line(access.CallerHeader, ": ", c.caller)
		if c.checks.VerifiedToken(r) {
			h = h.line(access.VerifiedHeader, ": true")
		}
	}
	if c.route != nil && !c.route.Prefix {
		h = h.line(routeKeyHeader, ": ", c.route.methodFor(r.Method), " ", c.route.shown)
	}
	// An app that lists its hosts, as Django does, can trust this one.
	if c.route != nil && c.route.Host != "" {
		h = h.line("X-Fission-Route-Host: ", c.route.Host)
	}
	for i, value := range c.parameters {
		h = h.line(c.route.headers[i], ": ", value)
	}
	uri := c.uri
	if c.storedID() != "" {
		uri = cmp.Or(r.Header.Get(fullURLHeader), c.path+c.query)
	}
	return h.line(fullURLHeader, ": ", uri).line(api.RequestIDHeader, ": ", c.id).line()
}

func (c *call) appendOrigin(h head) head {
	r := c.request
	if r.Header["Forwarded"] == nil && r.Header["X-Forwarded-Host"] == nil {
		quote := ""
		if strings.ContainsAny(r.Host, ":[,;=()") { // A valid host has no quote or backslash of its own.
			quote = `"`
		}
		var scheme string
		if proto := r.Header["X-Forwarded-Proto"]; len(proto) == 1 && proto[0] == "https" {
			scheme = "proto=https" // Some frameworks read this header alone if it is there.
		}
		h = h.line("X-Forwarded-Host: ", r.Host).line("Forwarded: host=", quote, r.Host, quote, ";", scheme)
	}
	h = append(h, "X-Forwarded-For: "...)
	if stored := r.Header["X-Forwarded-For"]; len(stored) == 1 && c.storedID() != "" { // It ends with the real caller.
		return h.line(stored[0])
	}
	for _, earlier := range r.Header["X-Forwarded-For"] {
		h = append(append(h, earlier...), ", "...)
	}
	caller, _, _ := net.SplitHostPort(r.RemoteAddr)
	return h.line(caller)
}

// copyHeaders gives the caller the headers of the function's answer.
func (c *call) copyHeaders(response *http.Response) {
	header, connection := c.writer.Header(), response.Header["Connection"]
	header["Content-Type"] = nil // Or net/http would guess one.
	for name, values := range response.Header {
		if !hopByHop(name, connection) && name != api.UnsentHeader && (c.trusted || name != api.ErrorHeader) {
			header[name] = values
		}
	}
	for name := range response.Trailer {
		header.Add("Trailer", name)
	}
	if response.Header[api.RequestIDHeader] != nil { // The function has passed on another call's answer.
		header.Set(api.RequestIDHeader, c.id)
	}
	c.reported = response.Header.Get(api.ErrorHeader)
	c.applyCORS()
}
