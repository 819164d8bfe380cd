package controller

import (
	"fmt"

	"fission.local/fission/pkg/server/api"
)

// checkData refuses what would need two versions of a function with data at once, and a change that would hide a
// function's data without saying so.
func (ch *change) checkData() {
	for _, w := range ch.writes {
		if old, ok := w.old.(*api.Function); ok && w.Action == api.Delete && old.Spec.KeepsData() {
			w.Warnings = append(w.Warnings, fmt.Sprintf("the data of function %q stays, for the next function of that name; "+
				"delete it with: fission data delete %[1]s -n %s", old.Name, old.Namespace))
		}
		if w.Action == api.Delete || w.Refusal != nil {
			continue
		}
		if fn, ok := w.Object.(*api.Function); ok {
			ch.checkWrites(w, fn)
			continue
		}
		for name, what := range sharingsOf(w.Object) {
			fn, _ := ch.after(api.Key{Kind: api.KindFunction, Namespace: w.key.Namespace, Name: name}).(*api.Function)
			if fn != nil && fn.Spec.KeepsData() {
				w.refuse(invalid("function %q keeps its writes (--writes keep), so one version at a time serves it, "+
					"and it cannot have %s; try a version in a stage, and promote that", name, what))
			}
		}
	}
}

func (ch *change) checkWrites(w *write, fn *api.Function) {
	old, _ := w.old.(*api.Function)
	switch kept := old != nil && old.Spec.KeepsData(); {
	case kept && fn.Spec.Writes == "":
		w.refuse(invalid("function %q keeps its writes, and this change does not say so\n"+
			"State `writes: keep` in its spec or, to go on without its data, `writes: discard`", fn.Name))
	case kept && !fn.Spec.KeepsData():
		w.Warnings = append(w.Warnings, fmt.Sprintf("function %q no longer sees the files that it has written. They stay, "+
			"and come back with --writes keep; delete them with: fission data delete %[1]s -n %s", fn.Name, fn.Namespace))
	case !kept && fn.Spec.KeepsData():
		for _, other := range ch.cache.AllReferrers(w.key) {
			if what := sharingsOf(other)[fn.Name]; what != "" && ch.byKey[api.KeyOf(other)] == nil {
				w.refuse(invalid("function %q cannot keep its writes (--writes keep) while %s %q gives it %s, "+
					"since one version at a time holds the data", fn.Name, api.KindOf(other).Noun(), other.GetName(), what))
			}
		}
	}
}

// sharingsOf says, by function, how an object would have several versions serve at once.
func sharingsOf(obj api.Object) map[string]string {
	found := map[string]string{}
	if canary, ok := obj.(*api.CanaryConfig); ok && canary.Outcome() == "" {
		for _, target := range []string{canary.Spec.OldFunction, canary.Spec.NewFunction} {
			found[api.FunctionOf(target)] = "a canary"
		}
	}
	if reference := api.FunctionReferenceOf(obj); reference != nil {
		for _, target := range reference.Targets() {
			switch {
			case reference.Type == api.ReferenceByWeights:
				found[target.Function] = "a weight"
			case target.Revision != 0:
				found[target.Function] = "a pinned revision"
			}
		}
	}
	return found
}
