package access

import (
	"cmp"
	"regexp"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

// pattern is the paths of a route, on any host.
type pattern struct {
	// Both are nil for a route that is too broken to match anything.
	exact, loose *regexp.Regexp
	// literal is the length of the text outside parameters, and rank orders prefixes, templates and whole paths.
	literal, rank int
}

func newPattern(route *table.Route) *pattern {
	template, err := api.ParseTemplate(route.Path)
	if err != nil || route.Path == "" {
		return &pattern{}
	}
	p := &pattern{rank: 2}
	var expression, end string
	for _, part := range template {
		if part.Name == "" {
			expression += regexp.QuoteMeta(part.Text)
			p.literal += len(part.Text)
		} else {
			expression += "(?:" + cmp.Or(part.Text, "[^/]+") + ")"
			p.rank = 1
		}
	}
	trimmed, slashed := strings.CutSuffix(expression, "/")
	if slashed {
		p.literal--
	}
	if route.Prefix {
		expression, end, p.rank = trimmed, "(?:/.*)?", 0
	}
	// The controller has validated the parameters' expressions. Kubectl has not, and such a route matches nothing.
	p.exact, _ = regexp.Compile("(?s)^" + expression + end + "$")
	// Frameworks ignore case, a last slash, and a format such as ".json".
	p.loose, _ = regexp.Compile("(?si)^" + trimmed + `(?:\.[^/]*)?` + end + "/?$")
	return p
}

// matches is true for a path that the router would give to the route.
func (p *pattern) matches(path string) bool { return p.exact != nil && p.exact.MatchString(path) }

// resembles is true for a reading that a framework may take for one of the route's paths.
func (p *pattern) resembles(reading string) bool {
	return p.loose != nil && p.loose.MatchString(reading)
}

// compare is positive if p is the more specific.
func (p *pattern) compare(other *pattern) int {
	return cmp.Or(cmp.Compare(p.literal, other.literal), cmp.Compare(p.rank, other.rank))
}
