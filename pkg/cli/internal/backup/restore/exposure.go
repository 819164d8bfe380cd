package restore

import (
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Opening is one way in that the dumped installation had closed, and that the target has open.
type Opening struct {
	What string
	// Flags are those of "up" or "install" that close it.
	Flags []string
}

// Openings lists what the plan's writes would open in an installation with this exposure.
func (p *Plan) Openings(target api.Exposure) (openings []Opening) {
	source := p.snapshot.Exposure
	functions := p.ofKind(api.KindFunction, (*Step).writes)
	if source == nil || len(functions)+len(p.ofKind(api.KindHTTPTrigger, (*Step).writes)) == 0 {
		return nil
	}
	if source.RouterLogin != "" && target.RouterLogin == "" {
		openings = append(openings, Opening{
			"its router demanded a login, and this one does not", []string{"--router-login", source.RouterLogin},
		})
	}
	// A source that had only closed it for being reachable from outside relied on that for functions with no route.
	if !source.RoutesOnly {
		routed, protected := p.routed(), p.protectedInDump()
		functions = slices.DeleteFunc(functions, func(step *Step) bool { return routed[step.ID] || protected[step.ID] })
	}
	if !source.FunctionURLs && target.FunctionURLs && len(functions) > 0 {
		openings = append(openings, Opening{
			fmt.Sprintf("it served only routes, and this one would serve %s at /fission-function/", functions[0].ID),
			[]string{"--routes-only"},
		})
	}
	return openings
}

// LosesHTTPS lists the hosts that the dumped installation served over HTTPS, if one with this exposure will not.
func (p *Plan) LosesHTTPS(target api.Exposure) (hosts []string) {
	if source := p.snapshot.Exposure; source == nil || !source.HTTPS || target.HTTPS {
		return nil
	}
	for _, step := range p.ofKind(api.KindHTTPTrigger, (*Step).writes) {
		if route, ok := step.entry.Object.(*api.HTTPTrigger); ok && route.Spec.WantsCertificate() {
			hosts = append(hosts, route.Spec.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// routed holds the functions that the dump's routes lead to.
func (p *Plan) routed() map[snapshot.ID]bool {
	routed := map[snapshot.ID]bool{}
	for _, step := range p.ofKind(api.KindHTTPTrigger, (*Step).holds) {
		for _, id := range targetsOf(step) {
			routed[id] = true
		}
	}
	return routed
}
