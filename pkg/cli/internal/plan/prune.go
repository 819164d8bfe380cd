package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Destroy plans to delete the objects that a directory states or, with everything, all that
// its deployment owns in any namespace, other stages apart. It never deletes what the deployment does not own.
func Destroy(ctx context.Context, client *api.Client, directory *specdir.Directory, everything bool) (*Plan, error) {
	p, err := newPlan(ctx, client, directory, true)
	if err != nil {
		return nil, err
	}
	for key, obj := range p.live {
		switch document := p.stated[key]; {
		case directory.Deployment.Owns(obj) && (document != nil || everything && directory.Stage.Has(obj)):
			p.steps[key] = Deleting(obj)
		case document != nil:
			p.Warnings = append(p.Warnings, document.Problem("metadata.name", "%s is kept: it %s", key.Unquoted(), owner(obj)))
		}
	}
	p.spareWhatIsUsed()
	p.sort()
	return p, nil
}

func (p *Plan) prune() {
	copies := p.copies()
	for key, obj := range p.live {
		if p.stated[key] == nil && p.owns(obj) && !copies[key.Namespace] {
			p.steps[key] = Deleting(obj)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(copies)) {
		p.warn("namespace %[1]s holds another copy of these specs, which is kept; "+
			"remove it with: fission spec destroy -n %[1]s", namespace)
	}
	p.spareWhatIsUsed()
}

// owns leaves out the objects of other stages, although they have the deployment's uid.
func (p *Plan) owns(obj api.Object) bool {
	return p.Directory.Deployment.Owns(obj) && p.Directory.Stage.Has(obj)
}

// copies finds the other namespaces that the same files were applied to, such as production
// beside staging. Their objects have the same uid, and are no leftovers.
func (p *Plan) copies() map[string]bool {
	copies, own := map[string]bool{}, p.Directory.Namespaces()
	for key, obj := range p.live {
		namespace := key.Namespace
		key.Namespace = p.Directory.Namespace
		document := p.stated[key]
		if document != nil && document.Roaming && p.owns(obj) && !slices.Contains(own, namespace) {
			copies[namespace] = true
		}
	}
	return copies
}

// spareWhatIsUsed keeps the environments and packages of the functions that remain.
func (p *Plan) spareWhatIsUsed() {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(p.live)), maps.Keys(p.stated))
	slices.SortFunc(keys, compareKeys)
	for _, key := range keys {
		function, remains := p.Outcome(key).(*api.Function)
		if !remains {
			continue
		}
		for _, link := range specdir.Links(function) {
			if step := p.steps[link.To]; step != nil && step.Action == api.Delete {
				delete(p.steps, link.To)
				p.warn("%s is kept: %s uses it", link.To.Unquoted(), key.Unquoted())
			}
		}
	}
}

func (p *Plan) warn(format string, args ...any) {
	p.Warnings = append(p.Warnings, specdir.Problem{Message: fmt.Sprintf(format, args...)})
}
