package restore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// readExisting reads all of an installation's objects, and the Secrets and ConfigMaps that s holds or needs.
func readExisting(ctx context.Context, client *api.Client, s *snapshot.Snapshot) (map[snapshot.ID]api.Object, error) {
	var mu sync.Mutex
	existing := map[snapshot.ID]api.Object{}
	add := func(objects ...api.Object) {
		mu.Lock()
		defer mu.Unlock()
		for _, obj := range objects {
			api.Default(obj)
			existing[api.KeyOf(obj)] = obj
		}
	}
	err := inParallel(ctx, slices.DeleteFunc(api.Kinds(), snapshot.IsSetting),
		func(ctx context.Context, kind api.Kind) error {
			objects, err := client.Objects(kind).List(ctx, "")
			add(objects...)
			return err
		})
	if err != nil {
		return nil, err
	}
	return existing, inParallel(ctx, settingsOf(s), func(ctx context.Context, id snapshot.ID) error {
		obj, err := client.Objects(id.Kind).Get(ctx, id.Namespace, id.Name)
		if err == nil {
			add(obj)
		} else if !apierrors.IsNotFound(err) {
			return fmt.Errorf("reading %s: %w", id, err)
		}
		return nil
	})
}

func settingsOf(s *snapshot.Snapshot) []snapshot.ID {
	settings := map[snapshot.ID]bool{}
	for own, obj := range s.Objects() {
		for _, id := range append(snapshot.Needs(obj), own) {
			if snapshot.IsSetting(id.Kind) && api.Validate(named(id)) == nil {
				settings[id] = true
			}
		}
	}
	return slices.Collect(maps.Keys(settings))
}

func named(id snapshot.ID) api.Object {
	obj := id.Kind.New()
	obj.SetNamespace(id.Namespace)
	obj.SetName(id.Name)
	return obj
}

// parallelRequests is as many connections as a client keeps.
const parallelRequests = 16

// inParallel stops at the first error.
func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}
