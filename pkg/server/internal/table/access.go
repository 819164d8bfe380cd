package table

import (
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Access is what a router checks before it passes on a route's request. It holds no secret values.
type Access struct {
	// Authenticate demands a credential. With no keys and no issuer, nobody has one.
	Authenticate bool `json:"authenticate,omitempty"`
	// Keys maps the Digest of each API key to its caller.
	Keys     map[string]string `json:"keys,omitempty"`
	Issuer   string            `json:"issuer,omitempty"`
	Audience string            `json:"audience,omitempty"`
	Rate     Rate              `json:"rate,omitzero"`
}

// Rate is a limit on requests. The zero value is none.
type Rate struct {
	Requests int           `json:"requests"`
	Per      time.Duration `json:"per"`
}

// Login is the account of the router's own login.
type Login struct {
	// Digest is that of the username and the password, or "" while there is no account.
	Digest string `json:"digest,omitempty"`
}

// Digest stands for a credential in the table.
func Digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:])
}

// ProtectedFunctions names the functions, without a revision, that protected routes lead to.
func ProtectedFunctions(protected map[Key]*Route) map[Key]bool {
	functions := map[Key]bool{}
	for _, route := range protected {
		for _, target := range route.Targets {
			functions[Key{route.Key.Namespace, target.Function}] = true
		}
	}
	return functions
}

// WithoutRevision is the key of the function itself, for that of a function or of one of its revisions.
func (k Key) WithoutRevision() Key {
	k.Name, _, _ = strings.Cut(k.Name, "@")
	return k
}

// TrackProtected applies an update to the set of routes that have Access, and reports whether it may have changed.
func TrackProtected(protected map[Key]*Route, update *Update) (changed bool) {
	if changed = update.Full; changed {
		clear(protected)
	}
	remove := func(key Key) {
		changed = changed || protected[key] != nil
		delete(protected, key)
	}
	for _, key := range update.RemovedRoutes {
		remove(key)
	}
	for _, route := range update.Routes {
		if remove(route.Key); route.Access != nil {
			protected[route.Key], changed = route, true
		}
	}
	return changed
}

// oldRouterFilter rewrites the table for a router from before Access, which would ignore that field.
// Such a router gets no protected function, since it may serve functions by name too.
type oldRouterFilter struct {
	protected map[Key]*Route
	functions map[Key]*Function // All that the executor has sent.
	sent      map[Key]*Function // What the router has of them.
}

func newOldRouterFilter() *oldRouterFilter {
	return &oldRouterFilter{map[Key]*Route{}, map[Key]*Function{}, map[Key]*Function{}}
}

func (f *oldRouterFilter) rewrite(update *Update) *Update {
	if update.Full {
		clear(f.functions)
		clear(f.sent)
	}
	for _, function := range update.Functions {
		f.functions[function.Key] = function
	}
	for _, key := range update.RemovedFunctions {
		delete(f.functions, key)
		delete(f.sent, key)
	}
	TrackProtected(f.protected, update)
	hidden := ProtectedFunctions(f.protected)

	filtered := &Update{
		Seq: update.Seq, Full: update.Full, Died: update.Died, ListRequests: update.ListRequests,
		RemovedRoutes: update.RemovedRoutes, RemovedFunctions: append([]Key(nil), update.RemovedFunctions...),
	}
	for key, function := range f.functions {
		switch hide := update.Login != nil || hidden[key.WithoutRevision()]; {
		case hide && f.sent[key] != nil:
			filtered.RemovedFunctions = append(filtered.RemovedFunctions, key)
			delete(f.sent, key)
		case !hide && f.sent[key] != function:
			filtered.Functions = append(filtered.Functions, function)
			f.sent[key] = function
		}
	}
	for _, route := range update.Routes {
		if route.Access != nil {
			// A route to no function answers 404. With none at all, a broader route could take its requests.
			route = &Route{
				Key: route.Key, Host: route.Host, Path: route.Path, Prefix: route.Prefix, Methods: route.Methods,
				Targets: []api.WeightedTarget{{Weight: 100}},
			}
		}
		filtered.Routes = append(filtered.Routes, route)
	}
	return filtered
}
