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
	"fission.local/fission/pkg/server/internal/store"
)

func (o objects) delete(_ http.ResponseWriter, r *http.Request) error {
	ctx, cancel := writeContext(r)
	defer cancel()
	obj, err := o.read(r, keyIn(r, o.kind))
	if err != nil {
		return err
	}
	if !asked(r, api.Force) {
		if err := o.refuseInUse(store.KeyOf(obj)); err != nil {
			return err
		}
	}
	if fn, ok := obj.(*api.Function); ok {
		// The function goes last, so that deleting it again finishes an interrupted deletion.
		if err := o.removeMadeFor(ctx, fn); err != nil {
			return err
		}
	}
	if err := o.remove(ctx, obj); err != nil {
		return err
	}
	return o.recordRevisions(ctx, obj)
}

func (c *Controller) refuseInUse(key store.Key) error {
	if key.Kind != api.KindEnvironment && key.Kind != api.KindPackage {
		return nil
	}
	var names []string
	for _, fn := range store.Referrers[*api.Function](c.Cache, key) {
		names = append(names, strconv.Quote(fn.Name))
	}
	const named = 5
	users := "function"
	switch {
	case len(names) == 0:
		return nil
	case len(names) > named:
		names = append(names[:named], fmt.Sprintf("and %d more", len(names)-named))
		fallthrough
	case len(names) > 1:
		users += "s"
	}
	return refusal(http.StatusConflict, metav1.StatusReasonForbidden,
		"%s %q is used by %s %s; delete what uses it first, or pass --force", key.Kind.Noun(), key.Name, users, strings.Join(names, ", "))
}

// remove deletes an object, and returns once no router serves it.
func (c *Controller) remove(ctx context.Context, obj api.Object) error {
	if err := c.Store.Delete(ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName()); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if len(obj.GetFinalizers()) > 0 {
		return nil // It stays until whoever set them lets it go.
	}
	if err := c.Cache.Await(ctx, store.Deleted(obj)); err != nil {
		return err
	}
	return c.served(ctx, store.Deleted(obj))
}

func (c *Controller) removeMadeFor(ctx context.Context, fn *api.Function) error {
	for _, route := range store.Referrers[*api.HTTPTrigger](c.Cache, store.KeyOf(fn)) {
		servesOthers := slices.ContainsFunc(route.Spec.FunctionReference.Targets(), func(t api.WeightedTarget) bool { return t.Function != fn.Name })
		if madeFor(route).Name == fn.Name && !servesOthers {
			if err := c.remove(ctx, route); err != nil {
				return err
			}
		}
	}
	return c.removeMadePackage(ctx, fn, true)
}

// removeMadePackage deletes the package that fn names, if it was made for a function and
// none uses it. Going says that fn itself does not count.
func (c *Controller) removeMadePackage(ctx context.Context, fn *api.Function, going bool) error {
	reference := fn.Spec.Package.PackageRef
	pkg := store.Get[*api.Package](c.Cache, reference.Namespace, reference.Name)
	if pkg == nil || madeFor(pkg).Name == "" {
		return nil
	}
	for _, user := range store.Referrers[*api.Function](c.Cache, store.KeyOf(pkg)) {
		if !going || user.UID != fn.UID {
			return nil
		}
	}
	return c.remove(ctx, pkg)
}
