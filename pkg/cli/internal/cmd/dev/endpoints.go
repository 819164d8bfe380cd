package dev

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// endpoint is one way to call a function of the project.
type endpoint struct {
	namespace string
	target    api.Target
	// methods is "" for any, and url is "" if the function cannot be reached from outside.
	methods, url string
}

func endpointsOf(directory *specdir.Directory, router project.Router) (endpoints []endpoint) {
	for _, route := range specdir.Objects[*api.HTTPTrigger](directory) {
		methods := route.Spec.AllMethods()
		if slices.Contains(methods, api.AnyMethod) {
			methods = nil
		}
		for _, target := range route.Spec.FunctionReference.Targets() {
			endpoints = append(endpoints,
				endpoint{route.Namespace, target.Target, strings.Join(methods, ","), router.URL(&route.Spec)})
		}
	}
	for _, fn := range specdir.Objects[*api.Function](directory) {
		unrouted := endpoint{namespace: fn.Namespace, target: api.Target{Function: fn.Name}}
		if router.Local {
			unrouted.url = router.Address + path.Join("/fission-function", fn.Namespace, fn.Name)
		}
		if !slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.reaches(fn.Namespace, fn.Name) }) {
			endpoints = append(endpoints, unrouted)
		}
	}
	return endpoints
}

func (e endpoint) reaches(namespace, function string) bool {
	return e.namespace == namespace && e.target.Function == function
}

func (e endpoint) testMethod() string {
	if e.methods == "" || strings.Contains(e.methods, http.MethodGet) {
		return http.MethodGet
	}
	first, _, _ := strings.Cut(e.methods, ",")
	return first
}

func (s *session) endpoints() []endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.served
}

// setEndpoints reports whether they differ from those that the user has been shown.
func (s *session) setEndpoints(endpoints []endpoint) (changed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, s.served = !slices.Equal(s.served, endpoints), endpoints
	return changed
}

func (s *session) showEndpoints() {
	endpoints := s.endpoints()
	width := 0
	for _, e := range endpoints {
		width = max(width, len(e.target.String()))
	}
	s.IO.Linef("")
	for i, e := range endpoints {
		number := ""
		if s.interactive && len(endpoints) > 1 {
			number = fmt.Sprintf("%*d ", len(fmt.Sprint(len(endpoints))), i+1)
		}
		note := strings.TrimRight("  "+e.methods, " ")
		if e.url == "" {
			note = "no route"
		}
		s.IO.Linef("  %s%s  %s%s", term.Dim(number), fmt.Sprintf("%-*s", width, e.target), term.Bold(e.url), term.Dim(note))
	}
	s.IO.Linef("")
	s.showKeys()
}
