package https

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const (
	challengePrefix = "/.well-known/acme-challenge/"
	// streamGrace is how long a router that stops waits for the API's reads. Those that take longer follow logs or
	// watch objects, and would never end.
	streamGrace = 3 * time.Second
)

// Handler answers challenges, redirects and serves the API's host, on either port. The rest goes to the router.
// The end of ctx says that the router is stopping.
func (f *Front) Handler(ctx context.Context, router http1.Handler) http1.Handler {
	streams, endStreams := context.WithCancel(context.WithoutCancel(ctx))
	context.AfterFunc(ctx, func() { time.AfterFunc(streamGrace, endStreams) })
	return func(w http.ResponseWriter, r *http1.Request) {
		name := access.Hostname(r.Host)
		switch {
		case r.ProtoMajor == 2 && !fitsHTTP1(r):
			http.Error(w, "the request's method, host or path is malformed", http.StatusBadRequest)
		case strings.HasPrefix(r.URL.Path, challengePrefix) && f.answerChallenge(w, r, name):
		case r.URL.Path == "/router-healthz":
			router(w, r)
		case name != "" && name == f.settings.APIHost:
			f.serveAPI(streams, w, r)
		case f.host(name).Redirect && !f.secure(r):
			w.Header().Set("Location",
				api.HTTPSOrigin(name, f.settings.Port)+"/"+strings.TrimPrefix(r.URL.RequestURI(), "/"))
			w.WriteHeader(http.StatusPermanentRedirect)
		default:
			router(w, r)
		}
	}
}

// fitsHTTP1 reports whether a request can be written as HTTP/1.1, as it is for an instance. HTTP/2 allows spaces
// in these parts, with which a function would see another path than the one that was checked.
func fitsHTTP1(r *http1.Request) bool {
	return httpguts.ValidHeaderFieldName(r.Method) && httpguts.ValidHostHeader(r.Host) &&
		!strings.ContainsAny(r.RequestURI, " \t")
}

// secure reports whether the caller has used HTTPS, to this router or to a trusted proxy.
func (f *Front) secure(r *http1.Request) bool {
	return r.TLS || r.Header.Get("X-Forwarded-Proto") == "https" && f.proxies.Trusts(r)
}

// answerChallenge leaves a request that no order waits for, which may be an app's own.
func (f *Front) answerChallenge(w http.ResponseWriter, r *http1.Request, host string) (answered bool) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	var answer string
	query := url.Values{"host": {host}, "path": {r.URL.Path}}
	if f.controller.Call(ctx, http.MethodGet, challengePath+"?"+query.Encode(), nil, &answer) != nil || answer == "" {
		return false
	}
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, answer)
	return true
}

// serveAPI passes on the users' part of the API, with no credential but the caller's.
func (f *Front) serveAPI(streams context.Context, w http.ResponseWriter, r *http1.Request) {
	switch path := r.URL.Path; {
	case !f.secure(r):
		// After a redirect, a client would go on sending its token in the clear and never notice.
		http.Error(w, "the API is served only over HTTPS, at "+f.settings.APIURL(), http.StatusForbidden)
	case !strings.HasPrefix(path, "/v2/") && !strings.HasPrefix(path, "/proxy/"):
		http.Error(w, "this is the API of Fission. Use it with: fission login "+f.settings.APIURL(), http.StatusNotFound)
	default:
		asCaller := web.Peer{URL: f.controller.URL, Token: r.Header.Get(api.TokenHeader)}
		proxy := asCaller.Proxy("the controller", "", "")
		if r.Method == http.MethodGet && !strings.HasPrefix(path, "/v2/invoke/") {
			proxy = web.Until(streams, proxy)
		}
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r.Standard())
	}
}
