package controller

import (
	"fmt"
	"slices"

	"fission.local/fission/pkg/server/api"
)

// described says what a stored change has done in each namespace, functions first. It names objects, and has nothing
// of their content.
func (ch *change) described() map[string][]string {
	writes := where(ch.writes, func(w *write) bool { return w.attempted && !w.incidental })
	rank := func(w *write) int {
		return slices.Index([]api.Kind{api.KindHTTPTrigger, api.KindPackage, api.KindFunction}, w.key.Kind)
	}
	slices.SortStableFunc(writes, func(a, b *write) int { return rank(b) - rank(a) })
	changes := map[string][]string{}
	for _, w := range writes {
		text := fmt.Sprintf("%sd %s %s", w.Action, w.key.Kind.Noun(), w.key.Name)
		changes[w.key.Namespace] = append(changes[w.key.Namespace], text)
	}
	return changes
}
