package dev

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
)

// removeOwnRoute deletes the route that dev has added to a function that has another. Where it is the
// only one, it is part of what was deployed, and stays.
func (s *session) removeOwnRoute(ctx context.Context, function string) error {
	if len(s.endpoints()) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	client, err := s.Client(ctx)
	if err != nil {
		return err
	}
	fn, err := api.Of[*api.Function](client).Get(ctx, s.Namespace(), function)
	if err != nil {
		return nil // The cluster has stopped, or the function has gone with its routes.
	}
	routes := api.Of[*api.HTTPTrigger](client)
	all, err := routes.Using(ctx, fn)
	at := slices.IndexFunc(all, func(route *api.HTTPTrigger) bool {
		return route.Spec.Access.Inherit && route.Annotations[api.OwnerAnnotation] == function
	})
	if err != nil || at < 0 || len(all) == 1 {
		return err
	}
	if err := routes.Delete(ctx, fn.Namespace, all[at].Name); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	s.IO.Notef("\nRemoved the route for %s, which was for this run.", all[at].Spec.Path())
	return nil
}
