package controller

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

func needsCredential(route *api.HTTPTrigger) bool {
	return route != nil && route.Spec.Access.NeedsCredential()
}

func isOpen(route *api.HTTPTrigger) bool {
	return route != nil && !needsCredential(route) && !route.Spec.Access.Inherit
}

func opensWholeFunction(route *api.HTTPTrigger) bool {
	return isOpen(route) && route.Spec.Prefix != "" && (!route.Spec.KeepPrefix || route.Spec.Prefix == "/")
}

// functionsOf lists the functions that a route, which may be nil, leads to.
func functionsOf(route *api.HTTPTrigger) []api.Key {
	if route == nil {
		return nil
	}
	return slices.DeleteFunc(store.References(route), func(key api.Key) bool { return key.Kind != api.KindFunction })
}

// routes returns a route as it is before a write and after it. Either is nil if there is none.
func (w *write) routes() (before, after *api.HTTPTrigger) {
	before, _ = w.old.(*api.HTTPTrigger)
	if w.Action != api.Delete {
		after, _ = w.Object.(*api.HTTPTrigger)
	}
	return before, after
}

// protection is what a change does to the routes of one function.
type protection struct {
	// written has the routes that the change leaves leading to it.
	written []*api.HTTPTrigger
	// lifted is set if the change takes the credential off one of them.
	lifted bool
}

// protections has an entry for each function that a change writes, or whose routes it writes.
func (ch *change) protections() map[api.Key]protection {
	all := map[api.Key]protection{}
	for _, w := range ch.writes {
		before, after := w.routes()
		concerned := functionsOf(before)
		if w.key.Kind == api.KindFunction {
			concerned = []api.Key{w.key}
		}
		for _, key := range concerned {
			if _, listed := all[key]; !listed {
				all[key] = protection{}
			}
		}
		for _, key := range functionsOf(after) {
			lifted := needsCredential(before) && isOpen(after) && slices.Contains(concerned, key)
			all[key] = protection{append(all[key].written, after), all[key].lifted || lifted}
		}
	}
	return all
}

// routesAfter returns the routes that will lead to a function after the change.
func (ch *change) routesAfter(function api.Key, p protection) []*api.HTTPTrigger {
	untouched := slices.DeleteFunc(store.Referrers[*api.HTTPTrigger](ch.cache, function), func(r *api.HTTPTrigger) bool {
		return ch.byKey[api.KeyOf(r)] != nil
	})
	return append(untouched, p.written...)
}

func (ch *change) wasProtected(function api.Key) bool {
	fn, exists := ch.cache.Lookup(function).(*api.Function)
	return exists &&
		(fn.Protected() || slices.ContainsFunc(store.Referrers[*api.HTTPTrigger](ch.cache, function), needsCredential))
}

// opens reports whether the change writes a function and says that it is to be protected no longer.
func (ch *change) opens(function api.Key) bool {
	w := ch.byKey[function]
	return w != nil && w.Action != api.Delete && w.Object.GetAnnotations()[api.ProtectedAnnotation] == "false"
}

// checkAccess refuses the writes that would open a protected function without saying so.
func (ch *change) checkAccess() {
	ch.checkWorkflowAccess()
	for function, p := range ch.protections() {
		routes := ch.routesAfter(function, p)
		if at := slices.IndexFunc(routes, needsCredential); at >= 0 && ch.opens(function) {
			ch.byKey[function].refuse(invalid("function %q has the checks of its route %q, so it cannot be public; "+
				"open that first: fission route update %[2]s --public", function.Name, routes[at].Name))
		}
		ch.warnOfShadowed(p.written, routes)
		stored := store.Referrers[*api.HTTPTrigger](ch.cache, function)
		if !ch.wasProtected(function) || ch.opens(function) {
			continue
		}
		ch.warnOfUncovered(stored, routes)
		if slices.ContainsFunc(stored, opensWholeFunction) {
			continue // Anybody can call it already, and the routers keep its protected paths from a further route.
		}
		for _, route := range p.written {
			ledThere := slices.ContainsFunc(stored, func(old *api.HTTPTrigger) bool { return old.Name == route.Name })
			if route.Spec.Access.Unstated() && !ledThere {
				ch.byKey[api.KeyOf(route)].refuse(invalid("function %q is protected, and route %q would open it to "+
					"anybody; give --api-keys or --oidc-issuer, or say so with --public (in a spec, access: {public: true})",
					function.Name, route.Name))
			}
		}
	}
}

// keepProtection gives api.ProtectedAnnotation to the functions that must have it after a change, and to no others.
func (c *Controller) keepProtection(ctx context.Context, ch *change) error {
	for key, p := range ch.protections() {
		fn, _ := ch.after(key).(*api.Function)
		if fn == nil {
			continue
		}
		protected := slices.ContainsFunc(ch.routesAfter(key, p), needsCredential) ||
			(fn.Protected() || ch.wasProtected(key)) && !p.lifted && !ch.opens(key)
		if ch.byKey[key] != nil {
			fn.SetProtected(protected)
			continue
		}
		if fn.Protected() == protected {
			continue
		}
		stored, err := c.read(ctx, key)
		if err != nil {
			return err
		}
		fn = stored.DeepCopyObject().(*api.Function)
		fn.SetProtected(protected)
		fn.ResourceVersion = "" // A change of its status must not fail the command.
		w := ch.add(api.Update, fn)
		w.old, w.incidental = stored, true
	}
	return nil
}

// MarkProtected does what keepProtection does for the routes that are not written through the API, until ctx ends.
func (c *Controller) MarkProtected(ctx context.Context) {
	queue := store.NewQueue()
	c.Cache.OnChange(ctx, api.KindHTTPTrigger, func(_, latest api.Object) {
		if route, _ := latest.(*api.HTTPTrigger); needsCredential(route) {
			for _, key := range functionsOf(route) {
				queue.Add(key)
			}
		}
	})
	c.Cache.OnLaterChange(ctx, api.KindFunction, func(_, latest api.Object) {
		if latest != nil && c.lacksMark(api.KeyOf(latest)) {
			queue.Add(api.KeyOf(latest))
		}
	})
	queue.Run(ctx, 1, c.markProtected)
}

func (c *Controller) lacksMark(function api.Key) bool {
	fn, exists := c.Cache.Lookup(function).(*api.Function)
	return exists && !fn.Protected() &&
		slices.ContainsFunc(store.Referrers[*api.HTTPTrigger](c.Cache, function), needsCredential)
}

func (c *Controller) markProtected(ctx context.Context, function api.Key) error {
	if !c.lacksMark(function) {
		return nil
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !c.lacksMark(function) { // It was half of a change that opens the function.
		return nil
	}
	stored, err := c.Store.Get(ctx, function.Kind, function.Namespace, function.Name)
	if err == nil {
		stored.(*api.Function).SetProtected(true)
		stored, err = c.Store.Update(ctx, stored)
	}
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return c.Cache.Await(ctx, store.Wrote(stored))
}
