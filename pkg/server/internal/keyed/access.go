package keyed

import (
	"crypto/hmac"
	"encoding/json"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// Service opens a Store's keyspaces to those who may use them.
type Service struct {
	Store *Store
	Cache *store.Cache
	// Secret is the one that Grant was given.
	Secret string
	// InUse reports whether stored work is for a revision.
	InUse func(*api.FunctionRevision) bool

	// proposed holds each *api.Function that is being tried before it is stored, with whether it replaces one.
	proposed sync.Map
}

// Grant returns what the instances of a function with state need. The token says who they are, and is stored nowhere.
// Whether they may still use the keyspace is decided at each request.
func Grant(url, secret string, fn *api.Function) *workload.StateAccess {
	keyspace := api.Reference{Namespace: fn.Namespace, Name: fn.Spec.State.KeyspaceOf(fn.Name)}
	file, _ := json.Marshal(map[string]string{
		"namespace": fn.Namespace, "keyspace": keyspace.Name, "token": tokenOf(secret, keyspace, fn.Name, fn.UID),
	})
	return &workload.StateAccess{URL: url, File: file}
}

func tokenOf(secret string, keyspace api.Reference, function string, uid types.UID) string {
	holder := function + "." + string(uid)
	return holder + "." + web.Derive(secret, "state "+keyspace.Namespace+" "+keyspace.Name+" "+holder)
}

// admit returns the settings of the function that has a token.
func (s *Service) admit(token string, keyspace api.Reference) (*api.KeyedState, error) {
	name, rest, _ := strings.Cut(token, ".")
	uid, _, _ := strings.Cut(rest, ".")
	if !hmac.Equal([]byte(token), []byte(tokenOf(s.Secret, keyspace, name, types.UID(uid)))) {
		return nil, refuse(http.StatusForbidden, "forbidden", "the token is not for this namespace and keyspace")
	}
	for fn, state := range s.claims(keyspace.Namespace, store.Get[*api.Function](s.Cache, keyspace.Namespace, name)) {
		if fn.Name == name && string(fn.UID) == uid && state.KeyspaceOf(name) == keyspace.Name {
			return state, nil
		}
	}
	return nil, refuse(http.StatusForbidden, "forbidden",
		"function %q has been deleted, or no longer has keyspace %q", name, keyspace.Name)
}

// Propose opens their keyspaces to functions that are not stored yet, for their release commands and checks.
func (s *Service) Propose(fn *api.Function, replaces bool) (withdraw func()) {
	s.proposed.Store(fn, replaces)
	return func() { s.proposed.Delete(fn) }
}

// claims yields the states that may be running, of some stored functions of a namespace and of its proposed ones.
func (s *Service) claims(namespace string, stored ...*api.Function) iter.Seq2[*api.Function, *api.KeyedState] {
	return func(yield func(*api.Function, *api.KeyedState) bool) {
		for _, fn := range stored {
			if fn != nil && !s.storedClaims(fn, yield) {
				return
			}
		}
		for key, replaces := range s.proposed.Range {
			fn := key.(*api.Function)
			deleted := replaces.(bool) && s.Cache.Metadata(api.KeyOf(fn)) == nil
			if fn.Namespace == namespace && !deleted && !yield(fn, fn.Spec.State) {
				return
			}
		}
	}
}

// storedClaims includes the revision that serves, since a change that was rejected must not take its state away.
// Turning state off closes the keyspaces of pinned revisions too.
func (s *Service) storedClaims(fn *api.Function, yield func(*api.Function, *api.KeyedState) bool) bool {
	if fn.Spec.State != nil && !yield(fn, fn.Spec.State) {
		return false
	}
	for _, old := range revision.Of(s.Cache, api.KeyOf(fn)) {
		state := old.Spec.Function.State
		if state.KeyspaceOf(fn.Name) == "" || state.KeyspaceOf(fn.Name) == fn.Spec.State.KeyspaceOf(fn.Name) {
			continue
		}
		runs := old.Spec.Revision == fn.Status.Rollout.ServingRevision ||
			fn.Spec.State != nil && (revision.Pinned(s.Cache, old) || s.InUse(old))
		if runs && !yield(fn, state) {
			return false
		}
	}
	return true
}

// users returns a way to name the functions that a keyspace is open to.
func (s *Service) users() func(keyspace api.Reference) []string {
	stored := map[string][]*api.Function{}
	for _, fn := range store.All[*api.Function](s.Cache) {
		stored[fn.Namespace] = append(stored[fn.Namespace], fn)
	}
	byNamespace := map[string]map[string][]string{}
	return func(keyspace api.Reference) []string {
		users := byNamespace[keyspace.Namespace]
		if users == nil {
			users = map[string][]string{}
			byNamespace[keyspace.Namespace] = users
			for fn, state := range s.claims(keyspace.Namespace, stored[keyspace.Namespace]...) {
				name := state.KeyspaceOf(fn.Name)
				users[name] = append(users[name], fn.Name)
			}
		}
		return slices.Compact(slices.Sorted(slices.Values(users[keyspace.Name])))
	}
}
