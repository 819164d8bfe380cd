package dev

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// endpoint is one way to call a function of the project.
type endpoint struct {
	namespace string
	target    api.Target
	// methods is "" for any, and path "" if the function has no route.
	methods, host, path string
}

func endpointsOf(directory *specdir.Directory) (endpoints []endpoint) {
	for _, route := range specdir.Objects[*api.HTTPTrigger](directory) {
		methods := route.Spec.AllMethods()
		if slices.Equal(methods, everyMethod()) {
			methods = nil
		}
		for _, target := range route.Spec.FunctionReference.Targets() {
			endpoints = append(endpoints,
				endpoint{route.Namespace, target.Target, strings.Join(methods, ","), route.Spec.Host, route.Spec.Path()})
		}
	}
	for _, function := range specdir.Objects[*api.Function](directory) {
		if !slices.ContainsFunc(endpoints, func(e endpoint) bool { return e.reaches(function.Namespace, function.Name) }) {
			endpoints = append(endpoints, endpoint{namespace: function.Namespace, target: api.Target{Function: function.Name}})
		}
	}
	return endpoints
}

func everyMethod() []string {
	return []string{http.MethodDelete, http.MethodGet, http.MethodHead, http.MethodOptions,
		http.MethodPatch, http.MethodPost, http.MethodPut}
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
		address, note := s.addressOf(e)
		s.IO.Linef("  %s%s  %s%s", term.Dim(number), fmt.Sprintf("%-*s", width, e.target), term.Bold(address), term.Dim(note))
	}
	s.IO.Linef("")
	s.showKeys()
}

func (s *session) addressOf(e endpoint) (address, note string) {
	switch {
	case e.path == "" && !s.local:
		return "", "no route"
	case e.path == "":
		return s.routerURL + path.Join("/fission-function", e.namespace, e.target.Function), ""
	}
	if e.methods != "" {
		note = "  " + e.methods
	}
	if e.host != "" {
		note += "  Host: " + e.host
	}
	return s.routerURL + e.path, note
}
