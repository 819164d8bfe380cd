package controller

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/web"
)

// writeTimeout bounds a write, which is carried through even if its caller leaves.
const writeTimeout = 2 * time.Minute

func writeContext(r *http.Request) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(r.Context()), writeTimeout)
}

func asked(r *http.Request, option api.WriteOption) bool {
	return r.URL.Query().Get(string(option)) == "true"
}

func (o objects) decode(w http.ResponseWriter, r *http.Request) (api.Object, error) {
	obj := o.kind.New()
	if err := web.Decode(w, r, o.Limits.ObjectBytes, obj); err != nil {
		return nil, err
	}
	obj.SetNamespace(cmp.Or(obj.GetNamespace(), r.URL.Query().Get("namespace")))
	obj.SetManagedFields(nil)
	api.Default(obj)
	if err := api.Validate(obj); err != nil {
		return nil, refusal(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "%v", err)
	}
	return obj, nil
}

func (o objects) create(w http.ResponseWriter, r *http.Request) error {
	obj, err := o.decode(w, r)
	if err != nil {
		return err
	}
	exists := refusal(http.StatusConflict, metav1.StatusReasonAlreadyExists, "%s %q already exists in namespace %q", o.kind.Noun(), obj.GetName(), obj.GetNamespace())
	if o.Cache.Lookup(store.KeyOf(obj)) != nil {
		return exists
	}
	obj.SetResourceVersion("")
	obj.SetUID("")
	return o.write(w, r, nil, obj, func(ctx context.Context) (api.Object, error) {
		created, err := o.Store.Create(ctx, obj)
		if apierrors.IsAlreadyExists(err) {
			err = exists
		}
		return created, err
	})
}

func (o objects) update(w http.ResponseWriter, r *http.Request) error {
	obj, err := o.decode(w, r)
	switch {
	case err != nil:
		return err
	case obj.GetName() != r.PathValue("name"):
		return web.Errorf(http.StatusBadRequest, "the path names %q, and the object %q", r.PathValue("name"), obj.GetName())
	case o.kind == api.KindFunctionRevision:
		return web.Errorf(http.StatusMethodNotAllowed, "a revision cannot be changed")
	}
	old, err := o.read(r, store.KeyOf(obj))
	if err != nil {
		return err
	}
	return o.write(w, r, old, obj, func(ctx context.Context) (api.Object, error) {
		// What is about to be replaced may be a build that has only just finished.
		if err := o.recordRevisions(ctx, old); err != nil {
			return nil, err
		}
		return o.replace(ctx, obj)
	})
}

// replace updates an object. Without a resourceVersion, it replaces whatever is stored.
func (c *Controller) replace(ctx context.Context, obj api.Object) (updated api.Object, err error) {
	if obj.GetResourceVersion() != "" {
		return c.Store.Update(ctx, obj)
	}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored, err := c.Store.Get(ctx, api.KindOf(obj), obj.GetNamespace(), obj.GetName())
		if err != nil {
			return err
		}
		obj.SetResourceVersion(stored.GetResourceVersion())
		obj.SetUID(stored.GetUID())
		updated, err = c.Store.Update(ctx, obj)
		return err
	})
	return updated, err
}

// write admits obj, commits it, and answers once it has taken effect. Old is nil for a new object.
func (c *Controller) write(w http.ResponseWriter, r *http.Request, old, obj api.Object, commit func(context.Context) (api.Object, error)) error {
	ctx, cancel := writeContext(r)
	defer cancel()
	warnings, err := c.admit(r, old, obj)
	if err != nil {
		return err
	}
	err = c.withoutRivals(ctx, r, obj, func() (err error) {
		if asked(r, api.DryRun) {
			return nil
		}
		if obj, err = commit(ctx); err != nil {
			return err
		}
		return c.Cache.Await(ctx, store.Wrote(obj))
	})
	if err == nil && !asked(r, api.DryRun) {
		err = c.takeEffect(ctx, old, obj)
	}
	if err != nil {
		return err
	}
	for _, warning := range warnings {
		w.Header().Add(api.WarningHeader, url.QueryEscape(warning))
	}
	if old == nil {
		return web.JSON(w, http.StatusCreated, shown(obj))
	}
	return web.JSON(w, http.StatusOK, shown(obj))
}

func (c *Controller) takeEffect(ctx context.Context, old, obj api.Object) error {
	var group errgroup.Group
	group.Go(func() error { return c.served(ctx, store.Wrote(obj)) })
	group.Go(func() error { return c.recordRevisions(ctx, obj) })
	if err := group.Wait(); err != nil {
		return err
	}
	if fn, ok := old.(*api.Function); ok {
		return c.removeMadePackage(ctx, fn, false)
	}
	return nil
}

// served waits for the routers, if the write can matter to them.
func (c *Controller) served(ctx context.Context, write store.Write) error {
	switch write.Kind {
	case api.KindCanaryConfig:
		return nil
	case api.KindPackage, api.KindFunctionRevision:
		// Each kind has its own watch. An executor that had not seen a new package could
		// see a function switch to it first, and fail that function's calls.
		mayBeNeeded := write.Kind == api.KindPackage && write.Deleted == ""
		if !mayBeNeeded && len(c.Cache.AllReferrers(write.Key)) == 0 {
			return nil
		}
	}
	if err := c.Sync(ctx, write); err != nil {
		return refusal(http.StatusGatewayTimeout, metav1.StatusReasonTimeout,
			"the change to %s %q is stored, but not yet served everywhere: %v", write.Kind.Noun(), write.Name, err)
	}
	return nil
}

func (c *Controller) recordRevisions(ctx context.Context, obj api.Object) error {
	switch obj.(type) {
	case *api.Function:
		return c.Revisions.Record(ctx, store.KeyOf(obj))
	case *api.Package:
		for _, fn := range store.Referrers[*api.Function](c.Cache, store.KeyOf(obj)) {
			if err := c.Revisions.Record(ctx, store.KeyOf(fn)); err != nil {
				return err
			}
		}
	}
	return nil
}
