package restore

import (
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func functionOf(revision api.Object) snapshot.ID {
	name := revision.(*api.FunctionRevision).Spec.FunctionName
	return snapshot.ID{Kind: api.KindFunction, Namespace: revision.GetNamespace(), Name: name}
}

// pins holds the revisions that the dump's triggers name.
func (p *Plan) pins() map[snapshot.ID]bool {
	pinned := map[snapshot.ID]bool{}
	for _, step := range p.where((*Step).holds) {
		for _, id := range snapshot.Needs(step.entry.Object) {
			if id.Kind == api.KindFunctionRevision {
				pinned[id] = true
			}
		}
	}
	return pinned
}

// keepHistoriesWhole adds no revision to the history of a function that stays as it is,
// and brings back none that the installation has dropped.
func (p *Plan) keepHistoriesWhole() {
	latest, kept, pinned := map[snapshot.ID]int{}, map[snapshot.ID]bool{}, p.pins()
	for _, obj := range p.existing {
		if revision, ok := obj.(*api.FunctionRevision); ok {
			latest[functionOf(revision)] = max(latest[functionOf(revision)], revision.Spec.Revision)
		}
	}
	for id, step := range p.byID {
		if step.Result == Skipped && id.Kind == api.KindFunction {
			kept[id] = true
		} else if step.Result == Skipped && id.Kind == api.KindFunctionRevision {
			kept[functionOf(step.entry.Object)] = true
		}
	}
	for _, step := range p.ofKind(api.KindFunctionRevision, (*Step).writes) {
		revision := step.entry.Object.(*api.FunctionRevision)
		switch function := functionOf(revision); {
		case kept[function]:
			step.set(Skipped, "the existing function keeps its own history")
		case !step.exists && !pinned[step.ID] && p.existing[function] != nil && revision.Spec.Revision < latest[function]:
			step.set(Skipped, "the existing function has newer revisions, and no longer keeps this one")
		}
	}
}

// skipOrphanedRevisions saves writing what the installation would soon collect.
func (p *Plan) skipOrphanedRevisions() {
	for _, step := range p.ofKind(api.KindFunctionRevision, (*Step).writes) {
		if function := p.byID[functionOf(step.entry.Object)]; function != nil && function.Result == LeftOut {
			step.set(Skipped, "its function is left out")
		}
	}
}
