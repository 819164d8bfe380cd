package restore

import (
	"cmp"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/dump/snapshot"
	"fission.local/fission/pkg/server/api"
)

// claims holds routes by the hosts and paths that they match.
type claims map[string][]*api.HTTPTrigger

func (c claims) add(obj api.Object) {
	route := obj.(*api.HTTPTrigger)
	c[route.Spec.Pattern()] = append(c[route.Spec.Pattern()], route)
}

// rivals lists the other routes that serve some of the same requests.
func (c claims) rivals(route *api.HTTPTrigger) (ids []snapshot.ID) {
	for _, other := range c[route.Spec.Pattern()] {
		if id := snapshot.IDOf(other); id != snapshot.IDOf(route) && other.Spec.Overlaps(&route.Spec) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b snapshot.ID) int { return cmp.Compare(a.String(), b.String()) })
	return ids
}

// findOverlaps checks routes against what the installation will hold in the end, so that two
// may swap their URLs. Among the dump's own, one that is in place wins, and else the first.
func (p *Plan) findOverlaps() {
	restored, staying := claims{}, claims{}
	for _, step := range p.ofKind(api.KindHTTPTrigger, func(step *Step) bool { return step.Result == Unchanged }) {
		restored.add(step.entry.Object)
	}
	for _, step := range p.ofKind(api.KindHTTPTrigger, (*Step).writes) {
		route := step.entry.Object.(*api.HTTPTrigger)
		if rivals := restored.rivals(route); len(rivals) > 0 {
			step.set(LeftOut, "%s of the dump also serves %s", rivals[0], requestsOf(route))
		} else {
			restored.add(route)
		}
	}
	for id, obj := range p.existing {
		if step := p.byID[id]; id.Kind == api.KindHTTPTrigger && (step == nil || !step.holds()) {
			staying.add(obj)
		}
	}
	for _, step := range p.ofKind(api.KindHTTPTrigger, (*Step).writes) {
		route := step.entry.Object.(*api.HTTPTrigger)
		if step.rivals = staying.rivals(route); len(step.rivals) > 0 {
			p.conflict(step, "the existing %s serves %s", step.rivals[0], requestsOf(route))
		}
	}
}

func requestsOf(route *api.HTTPTrigger) string {
	return strings.Join(route.Spec.AllMethods(), ", ") + " " + route.Spec.Host + route.Spec.Path()
}
