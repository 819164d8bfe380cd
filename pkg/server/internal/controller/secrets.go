package controller

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func (ch *change) checkSecretUnused(key api.Key) error {
	users := ch.usersOfSecret(key)
	if len(users) == 0 || ch.cache.Metadata(key) == nil {
		return nil
	}
	const mostNamed = 5
	if len(users) > mostNamed {
		users = append(users[:mostNamed], fmt.Sprintf("and %d more", len(users)-mostNamed))
	}
	return refusal(http.StatusConflict, metav1.StatusReasonForbidden,
		"secret %q is used by %s; change or delete what uses it first, or pass --force to take it away from them",
		key.Name, strings.Join(users, ", "))
}

// usersOfSecret describes all that will name a Secret after the change.
func (ch *change) usersOfSecret(key api.Key) (users []string) {
	// The cache's index lacks what only a pod's spec names, and what this change adds.
	candidates := ch.cache.AllReferrers(key)
	for _, environment := range store.All[*api.Environment](ch.cache) {
		candidates = append(candidates, environment)
	}
	for _, fn := range store.All[*api.Function](ch.cache) {
		if fn.Spec.PodSpec != nil {
			candidates = append(candidates, fn)
		}
	}
	for _, w := range ch.writes {
		candidates = append(candidates, w.Object)
	}
	for _, candidate := range candidates {
		if user := ch.userOf(key, candidate); user != "" {
			users = append(users, user)
		}
	}
	slices.Sort(users)
	return slices.Compact(users)
}

// userOf describes an object if it will use a Secret after the change, and is "" otherwise.
func (ch *change) userOf(secret api.Key, obj api.Object) string {
	if w := ch.byKey[api.KeyOf(obj)]; w != nil && w.Action == api.Delete {
		return ""
	} else if w != nil {
		obj = w.Object
	}
	names := slices.ContainsFunc(api.Links(obj), func(link api.Link) bool {
		return secret == link.Key(link.Kind)
	})
	rev, isRevision := obj.(*api.FunctionRevision)
	switch {
	case !names || isRevision && !ch.mayRun(rev):
		return ""
	case isRevision:
		return fmt.Sprintf("function %q (revision %d)", rev.Spec.FunctionName, rev.Spec.Revision)
	}
	return fmt.Sprintf("%s %q", api.KindOf(obj).Noun(), obj.GetName())
}

// mayRun reports whether a revision is pinned, or serves in place of a later change that has failed.
func (ch *change) mayRun(rev *api.FunctionRevision) bool {
	function := api.Key{Kind: api.KindFunction, Namespace: rev.Namespace, Name: rev.Spec.FunctionName}
	if ch.after(function) == nil {
		return false
	}
	stays := func(trigger api.Object) bool { return ch.after(api.KeyOf(trigger)) != nil }
	return rev.Annotations[api.ServingAnnotation] != "" ||
		slices.ContainsFunc(ch.cache.AllReferrers(api.KeyOf(rev)), stays)
}
