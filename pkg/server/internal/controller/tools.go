package controller

import (
	"cmp"
	"fmt"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// checkToolName refuses a function that takes the name of another's MCP tool. If kubectl
// has given two functions one name, the routers serve the older, so only the other is refused.
func (c *Controller) checkToolName(obj api.Object, lookup func(api.Key) api.Object) error {
	fn, _ := obj.(*api.Function)
	if fn == nil || fn.Spec.Tool == nil {
		return nil
	}
	key, name := api.KeyOf(fn), fn.ToolName()
	stored := store.Get[*api.Function](c.Cache, fn.Namespace, fn.Name)
	for _, other := range store.All[*api.Function](c.Cache) {
		otherKey := api.KeyOf(other)
		if after, _ := lookup(otherKey).(*api.Function); otherKey == key || after == nil || after.ToolName() != name {
			continue
		}
		if stored == nil || stored.ToolName() != name || isOlder(other, stored) {
			return fmt.Errorf("function %q in namespace %q is the MCP tool %q already; choose another --tool-name",
				other.Name, other.Namespace, name)
		}
	}
	return nil
}

func isOlder(a, b *api.Function) bool {
	return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
		cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name)) < 0
}
