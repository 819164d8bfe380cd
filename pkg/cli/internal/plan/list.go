package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Scope holds the namespace in which to list each kind, or "" for all.
type Scope map[api.Kind]string

// Everything is each kind that specs deploy.
func Everything(namespace string) Scope {
	scope := Scope{}
	for _, kind := range specdir.Kinds() {
		scope[kind] = namespace
	}
	return scope
}

func (s Scope) add(key api.Key) {
	if namespace, seen := s[key.Kind]; seen && namespace != key.Namespace {
		key.Namespace = ""
	}
	s[key.Kind] = key.Namespace
}

func scopeOf(directory *specdir.Directory) Scope {
	scope := Scope{}
	for _, document := range directory.Documents {
		scope.add(api.KeyOf(document.Object))
	}
	return scope
}

// List reads a scope with one request for each kind, all at once.
func List(ctx context.Context, client *api.Client, scope Scope) (map[api.Key]api.Object, error) {
	var mu sync.Mutex
	found := map[api.Key]api.Object{}
	group, ctx := errgroup.WithContext(ctx)
	for kind, namespace := range scope {
		group.Go(func() error {
			objects, err := client.Objects(kind).List(ctx, namespace)
			mu.Lock()
			defer mu.Unlock()
			for _, obj := range objects {
				found[api.KeyOf(obj)] = obj
			}
			return err
		})
	}
	return found, group.Wait()
}

// Owned returns a deployment's objects, in order of kind, namespace and name.
func Owned(objects map[api.Key]api.Object, deployment specdir.Deployment) (owned []api.Object) {
	for _, key := range slices.SortedFunc(maps.Keys(objects), compareKeys) {
		if deployment.Owns(objects[key]) {
			owned = append(owned, objects[key])
		}
	}
	return owned
}

// MissingData warns of the secrets, configmaps and pinned revisions that the specs name and the cluster lacks.
func (p *Plan) MissingData(ctx context.Context) (warnings specdir.Problems, err error) {
	scope, needs := Scope{}, map[specdir.Problem]api.Key{}
	for _, document := range p.Directory.Documents {
		for _, link := range specdir.Links(document.Object) {
			if !link.ClusterOnly() || link.Optional {
				continue
			}
			scope.add(link.To)
			advice := fmt.Sprintf("make it with: fission %s create %s", link.To.Kind.Noun(), link.To.Name)
			if link.To.Kind == api.KindFunctionRevision {
				function, _, _ := strings.Cut(link.To.Name, ".")
				advice = "list the revisions with: fission fn revisions " + function
			}
			warning := document.Problem(link.Field, "%s does not exist; %s -n %s", link.To.Unquoted(), advice, link.To.Namespace)
			needs[warning] = link.To
		}
	}
	found, err := List(ctx, p.client, scope)
	for warning, key := range needs {
		if found[key] == nil {
			warnings = append(warnings, warning)
		}
	}
	return warnings, err
}
