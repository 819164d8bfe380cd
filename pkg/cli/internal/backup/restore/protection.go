package restore

import (
	"fmt"
	"slices"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Unprotects says what the plan's writes would open that the installation or the dump protects.
func (p *Plan) Unprotects() (causes []string) {
	for _, step := range p.ofKind(api.KindHTTPTrigger, (*Step).writes) {
		if cause := p.opens(step); cause != "" {
			causes = append(causes, cause)
		}
	}
	for _, step := range p.ofKind(api.KindFunction, (*Step).writes) {
		existing, _ := p.existing[step.ID].(*api.Function)
		tool := step.entry.Object.(*api.Function).Spec.Tool
		if existing != nil && tool != nil && tool.Public && (existing.Spec.Tool == nil || !existing.Spec.Tool.Public) {
			causes = append(causes, fmt.Sprintf("%s is a public tool in the dump, and not here", step.ID))
		}
	}
	return append(causes, p.lostChecks()...)
}

// lostChecks names the dump's protected routes that are not restored, although a way to their function is.
func (p *Plan) lostChecks() (causes []string) {
	opened := map[snapshot.ID]bool{}
	for _, step := range p.where((*Step).writes) {
		if fn, ok := step.entry.Object.(*api.Function); ok && !fn.Protected() {
			opened[step.ID] = true
		} else if step.Kind == api.KindHTTPTrigger && !needsCredential(step.entry.Object) {
			for _, id := range targetsOf(step) {
				opened[id] = true
			}
		}
	}
	for _, step := range p.byID {
		if step.Result != Skipped && step.Result != LeftOut || !needsCredential(step.entry.Object) ||
			p.hasLike(step) || !slices.ContainsFunc(targetsOf(step), func(id snapshot.ID) bool { return opened[id] }) {
			continue
		}
		causes = append(causes, fmt.Sprintf("%s has checks and would be %s (%s)", step.ID, step.Result, step.Why[0]))
	}
	slices.Sort(causes)
	return causes
}

// hasLike reports whether the installation has a protected route of the same name, for the same requests.
func (p *Plan) hasLike(route *Step) bool {
	existing := p.existing[route.ID]
	return needsCredential(existing) &&
		existing.(*api.HTTPTrigger).Spec.Overlaps(&route.entry.Object.(*api.HTTPTrigger).Spec)
}

// opens leaves a further open route of a protected function to the installation, which refuses it.
func (p *Plan) opens(route *Step) (cause string) {
	if needsCredential(route.entry.Object) {
		return ""
	}
	for _, id := range append([]snapshot.ID{route.ID}, route.displaces...) {
		if needsCredential(p.existing[id]) {
			return fmt.Sprintf("%s needs a credential here, and the dump's %q needs none", id, route.Name)
		}
	}
	return ""
}

// declarePublic says of a route without checks that it is meant to be open, if its target is protected here.
func (p *Plan) declarePublic(step *Step, route *api.HTTPTrigger) *api.HTTPTrigger {
	for _, id := range targetsOf(step) {
		if target, ok := p.existing[id].(api.Protectable); ok && target.Protected() && route.Spec.Access.Unstated() {
			route = route.DeepCopy()
			route.Spec.Access.Public = true
		}
	}
	return route
}

// protectedInDump also looks at the routes, as the functions of an earlier release have no mark.
func (p *Plan) protectedInDump() map[snapshot.ID]bool {
	protected := map[snapshot.ID]bool{}
	for _, step := range p.Steps {
		if fn, ok := step.entry.Object.(*api.Function); ok && fn.Protected() {
			protected[step.ID] = true
		} else if needsCredential(step.entry.Object) {
			for _, id := range targetsOf(step) {
				protected[id] = true
			}
		}
	}
	return protected
}

func needsCredential(obj api.Object) bool {
	route, ok := obj.(*api.HTTPTrigger)
	return ok && route.Spec.Access.NeedsCredential()
}

// targetsOf lists the functions or the workflow that a route leads to.
func targetsOf(route *Step) (targets []snapshot.ID) {
	for _, target := range api.FunctionReferenceOf(route.entry.Object).Targets() {
		targets = append(targets, api.TargetKey(route.Namespace, target.Function))
	}
	return targets
}
