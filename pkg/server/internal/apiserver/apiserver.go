// Package apiserver admits the requests to the controller's port. It has the one table of who may use
// which route, and the one authenticator. Other packages bring the handlers, which check no credential.
package apiserver

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Routes are handlers, by the patterns that their rules have.
type Routes map[string]http.Handler

type server struct {
	mux *http.ServeMux
	// A mux would redirect the paths that it finds untidy, and those beneath these must pass as they are.
	prefixes Routes
	// unknown tells only a user that there is no such route.
	unknown http.Handler
}

// New serves each route under its rule. Like a mux that is given a
// bad pattern, it panics if a route has no rule, or is given twice.
func New(tokens Tokens, groups ...Routes) http.Handler {
	s := server{mux: http.NewServeMux(), prefixes: Routes{}}
	s.unknown = tokens.guard(rule{"", User, Read, whole}, s.mux)
	unused := rules()
	for _, routes := range groups {
		for pattern := range routes {
			at := slices.IndexFunc(unused, func(r rule) bool { return r.pattern == pattern })
			if at < 0 {
				panic(fmt.Sprintf("the route %q has no rule in apiserver, or has two handlers", pattern))
			}
			handler := tokens.guard(unused[at], routes[pattern])
			unused = slices.Delete(unused, at, at+1)
			if strings.HasPrefix(pattern, "/") {
				s.prefixes[pattern] = handler
			} else {
				s.mux.Handle(pattern, handler)
			}
		}
	}
	return s
}

func (s server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for prefix, handler := range s.prefixes {
		if strings.HasPrefix(r.URL.Path, prefix) {
			r.Pattern = prefix
			handler.ServeHTTP(w, r)
			return
		}
	}
	if _, pattern := s.mux.Handler(r); pattern == "" {
		s.unknown.ServeHTTP(w, r)
		return
	}
	s.mux.ServeHTTP(w, r)
}
