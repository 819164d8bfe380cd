package controller

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// check refuses the writes that do not fit what is stored, or the state that the change ends in.
func (c *Controller) check(ctx context.Context, ch *change) error {
	// What is stored may have changed since admission, and no force gets past this.
	for _, w := range where(ch.writes, func(w *write) bool { return w.Refusal == nil }) {
		w.refuse(c.isolate(ch, w))
	}
	admitted := where(ch.writes, func(w *write) bool { return w.Refusal == nil })
	err := inParallel(checksAtOnce, admitted, func(w *write) error { return c.checkStored(ctx, w) })
	if err != nil || ch.force {
		return err
	}
	routes := map[string][]*api.HTTPTrigger{}
	for _, w := range admitted {
		if w.Action == api.Delete {
			w.refuse(ch.checkUnused(w.key))
		} else if route, ok := w.Object.(*api.HTTPTrigger); ok {
			pattern := route.Spec.Pattern()
			ch.checkOverlaps(w, routes[pattern])
			if w.Refusal == nil {
				routes[pattern] = append(routes[pattern], route)
			}
		}
	}
	return nil
}

func (c *Controller) checkStored(ctx context.Context, w *write) (err error) {
	if w.Action == api.Create {
		if c.Cache.Lookup(w.key) != nil {
			w.refuse(alreadyExists(w.key))
		}
		return nil
	}
	w.old, err = c.read(ctx, w.key)
	version, missing := w.Object.GetResourceVersion(), apierrors.IsNotFound(err)
	switch {
	case err != nil && !missing:
		return err
	case w.Action == api.Delete:
	case version != "" && (missing || version != w.old.GetResourceVersion()):
		w.refuse(refusal(http.StatusConflict, metav1.StatusReasonConflict,
			"%s %q has changed since it was read", w.key.Kind.Noun(), w.key.Name))
	default:
		w.refuse(err)
	}
	return nil
}

func alreadyExists(key api.Key) error {
	return refusal(http.StatusConflict, metav1.StatusReasonAlreadyExists,
		"%s %q already exists in namespace %q", key.Kind.Noun(), key.Name, key.Namespace)
}

// checkOverlaps compares a route with those that the change leaves alone, and those that it writes earlier.
func (ch *change) checkOverlaps(w *write, earlier []*api.HTTPTrigger) {
	route := w.Object.(*api.HTTPTrigger)
	untouched := slices.DeleteFunc(ch.cache.RoutesLike(route), func(other *api.HTTPTrigger) bool {
		return ch.byKey[api.KeyOf(other)] != nil
	})
	for _, other := range slices.Concat(earlier, untouched) {
		if other.Spec.Overlaps(&route.Spec) {
			w.Overlaps = append(w.Overlaps, api.Reference{Namespace: other.Namespace, Name: other.Name})
			advice := "update that route, or choose another URL or method"
			if other.Namespace != route.Namespace {
				advice = "all namespaces share the router, so choose another URL, or a host of your own"
			}
			if route.Spec.Host == "" {
				advice += "; --host gives this one a host"
			}
			w.refuse(invalid("route %q in namespace %q already serves %s %s; %s", other.Name, other.Namespace,
				strings.Join(other.Spec.AllMethods(), ", "), other.Spec.Host+other.Spec.Path(), advice))
		}
	}
}

func (ch *change) checkUnused(key api.Key) error {
	if key.Kind == api.KindSecret {
		return ch.checkSecretUnused(key)
	}
	if key.Kind != api.KindEnvironment && key.Kind != api.KindPackage {
		return nil
	}
	var names []string
	for _, fn := range ch.usersAfter(key) {
		if ch.access.User.Allows(fn.Namespace) {
			names = append(names, strconv.Quote(fn.Name))
		} else {
			names = append(names, "(in another namespace)")
		}
	}
	const mostNamed = 5
	users := "function"
	switch {
	case len(names) == 0:
		return nil
	case len(names) > mostNamed:
		names = append(names[:mostNamed], fmt.Sprintf("and %d more", len(names)-mostNamed))
		fallthrough
	case len(names) > 1:
		users += "s"
	}
	return refusal(http.StatusConflict, metav1.StatusReasonForbidden,
		"%s %q is used by %s %s; delete what uses it first, or pass --force",
		key.Kind.Noun(), key.Name, users, strings.Join(names, ", "))
}

func (ch *change) warnOfMissing(notFound func(api.Key) error) {
	for _, w := range ch.writes {
		if w.Action == api.Delete || w.key.Kind == api.KindFunctionRevision {
			continue
		}
		for _, link := range api.Links(w.Object) {
			key := link.Key(link.Kind)
			if !link.InPod && !link.Optional && ch.after(key) == nil {
				w.Warnings = append(w.Warnings,
					fmt.Sprintf("%s %q will work once this exists: %v", w.key.Kind.Noun(), w.key.Name, notFound(key)))
			}
		}
	}
}
