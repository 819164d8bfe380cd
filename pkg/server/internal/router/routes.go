package router

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/table"
)

// routeKind orders routes from the most specific.
type routeKind int

const (
	literalRoute routeKind = iota
	templateRoute
	prefixRoute
)

// indexKey is what a route is looked up by. Path is all of a literal route, and the whole
// segments that any other begins with.
type indexKey struct {
	kind       routeKind
	host, path string
}

type route struct {
	*table.Route
	index    indexKey
	segments int         // Of a prefix.
	targets  []table.Key // As in Targets.
	shown    string      // The path without its parameters' patterns.

	accepting atomic.Int64 // The starts of runs that are being read or stored.

	// The rest is for templates.
	pattern    *regexp.Regexp
	headers    []string // One for each parameter.
	groups     []int    // Each parameter's place in the pattern.
	literalLen int
	wildcards  int // Higher for a template that matches more.
}

func compile(entry *table.Route) (*route, error) {
	r := &route{Route: entry, index: indexKey{literalRoute, entry.Host, entry.Path}, shown: headerText(entry.Path)}
	for _, target := range entry.Targets {
		r.targets = append(r.targets, table.Key{Namespace: entry.Key.Namespace, Name: target.String()})
	}
	if entry.Prefix {
		r.index.kind, r.index.path = prefixRoute, strings.TrimSuffix(entry.Path, "/")
		r.segments = strings.Count(r.index.path, "/")
		return r, nil
	}
	template, err := api.ParseTemplate(entry.Path)
	if err != nil || template.Literal() {
		return r, err
	}
	r.index.kind, r.index.path = templateRoute, parent(template[0].Text)
	return r, r.compileTemplate(template)
}

func (r *route) compileTemplate(template api.Template) (err error) {
	expression, group, shown := "(?s)^", 1, ""
	for _, part := range template {
		if part.Name == "" {
			expression += regexp.QuoteMeta(part.Text)
			r.literalLen += len(part.Text)
			shown += part.Text
			continue
		}
		pattern := cmp.Or(part.Text, "[^/]+")
		alone, err := regexp.Compile("^(?:" + pattern + ")$")
		if err != nil {
			return err
		}
		shown += "{" + part.Name
		if part.Text == "" {
			r.wildcards++
		} else if alone.MatchString("a/b") {
			r.wildcards += 2
			shown += "+"
		}
		shown += "}"
		expression += "(" + pattern + ")"
		r.headers = append(r.headers, http.CanonicalHeaderKey("X-Fission-Params-"+part.Name))
		r.groups = append(r.groups, group)
		group += 1 + alone.NumSubexp()
	}
	r.shown = headerText(shown)
	r.pattern, err = regexp.Compile(expression + "$")
	return err
}

// methodFor is the one of the route's methods that takes a request, or "". HEAD is GET without the body.
func (r *route) methodFor(method string) string {
	switch {
	case slices.Contains(r.Methods, method):
		return method
	case slices.Contains(r.Methods, api.AnyMethod):
		return api.AnyMethod
	case method == http.MethodHead && slices.Contains(r.Methods, http.MethodGet):
		return http.MethodGet
	}
	return ""
}

// functionPath is what the function sees of a path that the route matches.
func (r *route) functionPath(path string) string {
	switch {
	case !r.Prefix:
		return "/"
	case r.KeepPrefix:
		return path
	}
	return dropSegments(path, r.segments)
}

// pick chooses among the route's targets by their weights, which total 100.
func (r *route) pick() table.Key {
	if len(r.targets) > 1 {
		draw := rand.IntN(100)
		for i, target := range r.Targets {
			if draw -= target.Weight; draw < 0 {
				return r.targets[i]
			}
		}
	}
	return r.targets[0]
}

// parent is a path up to its last slash.
func parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

// routes finds a request's route in a number of steps that depends on the path, and
// not on how many routes there are.
type routes struct {
	byKey map[table.Key]*route
	index map[indexKey][]*route
	// hosts counts the routes for each host, by their namespaces.
	hosts map[string]map[string]int
	// deepest is the length of the longest path ever indexed.
	deepest int
}

func newRoutes() routes {
	return routes{byKey: map[table.Key]*route{}, index: map[indexKey][]*route{}, hosts: map[string]map[string]int{}}
}

func (rs *routes) put(r *route) {
	rs.remove(r.Key)
	rs.byKey[r.Key] = r
	rs.countHost(r, 1)
	rs.deepest = max(rs.deepest, len(r.index.path))
	at, _ := slices.BinarySearchFunc(rs.index[r.index], r, func(a, b *route) int {
		return cmp.Or(b.literalLen-a.literalLen, a.wildcards-b.wildcards, cmp.Compare(a.Key.String(), b.Key.String()))
	})
	rs.index[r.index] = slices.Insert(rs.index[r.index], at, r)
}

func (rs *routes) remove(key table.Key) {
	r := rs.byKey[key]
	if r == nil {
		return
	}
	delete(rs.byKey, key)
	rs.countHost(r, -1)
	rs.index[r.index] = slices.DeleteFunc(rs.index[r.index], func(other *route) bool { return other == r })
	if len(rs.index[r.index]) == 0 {
		delete(rs.index, r.index)
	}
}

func (rs *routes) countHost(r *route, change int) {
	if r.Host == "" {
		return
	}
	if rs.hosts[r.Host] == nil {
		rs.hosts[r.Host] = map[string]int{}
	}
	counts := rs.hosts[r.Host]
	counts[r.Key.Namespace] += change
	if counts[r.Key.Namespace] == 0 {
		delete(counts, r.Key.Namespace)
	}
	if len(counts) == 0 {
		delete(rs.hosts, r.Host)
	}
}

// yields reports whether a route keeps off a host, because that is only other namespaces'.
func (rs *routes) yields(r *route, host string) bool {
	return r.Yields && len(rs.hosts[host]) > 0 && rs.hosts[host][r.Key.Namespace] == 0
}

type match struct {
	route      *route
	parameters []string // As in route.headers.
	checks     access.Checks
}

// match returns the most specific route for a request or, if there is none, the methods
// that routes for its path allow.
func (rs *routes) match(host, path, method string) (found match, allowed []string) {
	search := func(at indexKey) bool {
		for _, r := range rs.index[at] {
			if rs.yields(r, host) {
				continue
			}
			parameters, ok := r.matchPath(path)
			switch by := r.methodFor(method); {
			case !ok:
			case by == "":
				allowed = append(allowed, r.Methods...)
			case found.route == nil || by == method && r.shown == found.route.shown:
				found = match{route: r, parameters: parameters}
				// A route that names HEAD itself may follow the one for GET.
				if by == method || by == api.AnyMethod {
					return true
				}
			}
		}
		return found.route != nil
	}
	for _, host := range [...]string{host, ""} {
		if search(indexKey{literalRoute, host, path}) {
			return found, nil
		}
		for kind := templateRoute; kind <= prefixRoute; kind++ {
			for start := path; ; start = parent(start) {
				if len(start) <= rs.deepest && search(indexKey{kind, host, start}) {
					return found, nil
				}
				if start == "" {
					break
				}
			}
		}
	}
	slices.Sort(allowed)
	return match{}, slices.Compact(allowed)
}

// matchPath is asked only about paths that have the route's index key.
func (r *route) matchPath(path string) (parameters []string, ok bool) {
	if r.pattern == nil {
		return nil, true
	}
	groups := r.pattern.FindStringSubmatch(path)
	if groups == nil {
		return nil, false
	}
	for _, group := range r.groups {
		parameters = append(parameters, headerText(strings.ReplaceAll(groups[group], escapedSlash, "/")))
	}
	return parameters, true
}

// headerText escapes the control characters that a decoded path may hold and a header may not.
func headerText(text string) string {
	isControl := func(r rune) bool { return r < ' ' || r == 0x7f }
	if !strings.ContainsFunc(text, isControl) {
		return text
	}
	var escaped []byte
	for _, b := range []byte(text) {
		if isControl(rune(b)) {
			escaped = fmt.Appendf(escaped, "%%%02X", b)
		} else {
			escaped = append(escaped, b)
		}
	}
	return string(escaped)
}
