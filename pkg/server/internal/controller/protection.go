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

func isTarget(key api.Key) bool { return key.Kind == api.KindFunction || key.Kind == api.KindWorkflow }

// targetsOf lists the functions or the workflow that a route, which may be nil, leads to.
func targetsOf(route *api.HTTPTrigger) []api.Key {
	if route == nil {
		return nil
	}
	return slices.DeleteFunc(store.References(route), func(key api.Key) bool { return !isTarget(key) })
}

func functionsOf(route *api.HTTPTrigger) []api.Key {
	return slices.DeleteFunc(targetsOf(route), func(key api.Key) bool { return key.Kind != api.KindFunction })
}

// routes returns a route as it is before a write and after it. Either is nil if there is none.
func (w *write) routes() (before, after *api.HTTPTrigger) {
	before, _ = w.old.(*api.HTTPTrigger)
	if w.Action != api.Delete {
		after, _ = w.Object.(*api.HTTPTrigger)
	}
	return before, after
}

// protection is what a change does to the routes of one function or workflow.
type protection struct {
	// written has the routes that the change leaves leading to it.
	written []*api.HTTPTrigger
	// lifted is set if the change takes the credential off one of them.
	lifted bool
}

// protections has an entry for each function and workflow that a change writes, or whose routes it writes.
func (ch *change) protections() map[api.Key]protection {
	all := map[api.Key]protection{}
	for _, w := range ch.writes {
		before, after := w.routes()
		concerned := targetsOf(before)
		if isTarget(w.key) {
			concerned = []api.Key{w.key}
		}
		for _, key := range concerned {
			if _, listed := all[key]; !listed {
				all[key] = protection{}
			}
		}
		for _, key := range targetsOf(after) {
			lifted := needsCredential(before) && isOpen(after) && slices.Contains(concerned, key)
			all[key] = protection{append(all[key].written, after), all[key].lifted || lifted}
		}
	}
	return all
}

// routesAfter returns the routes that will lead to a target after the change.
func (ch *change) routesAfter(target api.Key, p protection) []*api.HTTPTrigger {
	untouched := slices.DeleteFunc(store.Referrers[*api.HTTPTrigger](ch.cache, target), func(r *api.HTTPTrigger) bool {
		return ch.byKey[api.KeyOf(r)] != nil
	})
	return append(untouched, p.written...)
}

func (ch *change) wasProtected(target api.Key) bool {
	obj, exists := ch.cache.Lookup(target).(api.Protectable)
	return exists &&
		(obj.Protected() || slices.ContainsFunc(store.Referrers[*api.HTTPTrigger](ch.cache, target), needsCredential))
}

// opens reports whether the change writes a target and says that it is to be protected no longer.
func (ch *change) opens(target api.Key) bool {
	w := ch.byKey[target]
	return w != nil && w.Action != api.Delete && w.Object.GetAnnotations()[api.ProtectedAnnotation] == "false"
}

// checkAccess refuses the writes that would open a protected target without saying so.
func (ch *change) checkAccess() {
	ch.checkWorkflowAccess()
	for target, p := range ch.protections() {
		routes := ch.routesAfter(target, p)
		if at := slices.IndexFunc(routes, needsCredential); at >= 0 && ch.opens(target) {
			ch.byKey[target].refuse(invalid("%s %q has the checks of its route %q, so it cannot be public; "+
				"open that first: fission route update %[3]s --public", target.Kind.Noun(), target.Name, routes[at].Name))
		}
		ch.warnOfShadowed(p.written, routes)
		stored := store.Referrers[*api.HTTPTrigger](ch.cache, target)
		if !ch.wasProtected(target) || ch.opens(target) {
			continue
		}
		ch.warnOfUncovered(stored, routes)
		if slices.ContainsFunc(stored, opensWholeFunction) {
			continue // Anybody can call it already, and the routers keep its protected paths from a further route.
		}
		for _, route := range p.written {
			ledThere := slices.ContainsFunc(stored, func(old *api.HTTPTrigger) bool { return old.Name == route.Name })
			if route.Spec.Access.Unstated() && !ledThere {
				ch.byKey[api.KeyOf(route)].refuse(invalid("%s %q is protected, and route %q would open it to "+
					"anybody; give --api-keys or --oidc-issuer, or say so with --public (in a spec, access: {public: true})",
					target.Kind.Noun(), target.Name, route.Name))
			}
		}
	}
}

// keepProtection gives api.ProtectedAnnotation to the targets that must have it after a change, and to no others.
func (c *Controller) keepProtection(ctx context.Context, ch *change) error {
	for key, p := range ch.protections() {
		obj, _ := ch.after(key).(api.Protectable)
		if obj == nil {
			continue
		}
		protected := slices.ContainsFunc(ch.routesAfter(key, p), needsCredential) ||
			(obj.Protected() || ch.wasProtected(key)) && !p.lifted && !ch.opens(key)
		if ch.byKey[key] != nil {
			obj.SetProtected(protected)
			continue
		}
		if obj.Protected() == protected {
			continue
		}
		stored, err := c.read(ctx, key)
		if err != nil {
			return err
		}
		obj = stored.DeepCopyObject().(api.Protectable)
		obj.SetProtected(protected)
		obj.SetResourceVersion("") // A change of its status must not fail the command.
		w := ch.add(api.Update, obj)
		w.old, w.incidental = stored, true
	}
	return nil
}

// MarkProtected does what keepProtection does for the routes that are not written through the API, until ctx ends.
func (c *Controller) MarkProtected(ctx context.Context) {
	queue := store.NewQueue()
	c.Cache.OnChange(ctx, api.KindHTTPTrigger, func(_, latest api.Object) {
		if route, _ := latest.(*api.HTTPTrigger); needsCredential(route) {
			for _, key := range targetsOf(route) {
				queue.Add(key)
			}
		}
	})
	for _, kind := range []api.Kind{api.KindFunction, api.KindWorkflow} {
		c.Cache.OnLaterChange(ctx, kind, func(_, latest api.Object) {
			if latest != nil && c.lacksMark(api.KeyOf(latest)) {
				queue.Add(api.KeyOf(latest))
			}
		})
	}
	queue.Run(ctx, 1, c.markProtected)
}

func (c *Controller) lacksMark(target api.Key) bool {
	obj, exists := c.Cache.Lookup(target).(api.Protectable)
	return exists && !obj.Protected() &&
		slices.ContainsFunc(store.Referrers[*api.HTTPTrigger](c.Cache, target), needsCredential)
}

func (c *Controller) markProtected(ctx context.Context, target api.Key) error {
	if !c.lacksMark(target) {
		return nil
	}
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	if !c.lacksMark(target) { // It was half of a change that opens the function.
		return nil
	}
	stored, err := c.Store.Get(ctx, target.Kind, target.Namespace, target.Name)
	if err == nil {
		stored.(api.Protectable).SetProtected(true)
		stored, err = c.Store.Update(ctx, stored)
	}
	if apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return err
	}
	return c.Cache.Await(ctx, store.Wrote(stored))
}
