package view

import (
	"fmt"

	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// KeyedState describes a function's keyspace. It is "" for a function that has none.
func KeyedState(fn *api.Function) string {
	state := fn.Spec.State
	if state == nil {
		return ""
	}
	text := fmt.Sprintf("%s, up to %s of %s", state.KeyspaceOf(fn.Name), Plural(int(state.Keys()), "key"),
		term.Size(state.ValueBytes()))
	if state.TTL() > 0 {
		text += ", expiring after " + state.DefaultTTL
	}
	if state.Sticky.Name != "" {
		text += fmt.Sprintf(", sticky by %s %s", state.Sticky.Source, state.Sticky.Name)
	}
	if retain := fn.Annotations[api.RetainStateAnnotation]; retain != "" && retain != "false" {
		text += ", kept if the function is deleted"
	}
	return text
}
