// Package revision keeps each function's history as FunctionRevisions.
package revision

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Of returns a function's revisions, oldest first.
func Of(cache *store.Cache, function api.Key) []*api.FunctionRevision {
	revisions := store.Referrers[*api.FunctionRevision](cache, function)
	if fn, exists := cache.Lookup(function).(*api.Function); exists {
		revisions = slices.DeleteFunc(revisions, func(revision *api.FunctionRevision) bool { return !Belongs(revision, fn) })
	}
	slices.SortFunc(revisions, func(a, b *api.FunctionRevision) int {
		return cmp.Compare(a.Spec.Revision, b.Spec.Revision)
	})
	return revisions
}

// Latest returns a function's newest revision, or nil.
func Latest(cache *store.Cache, fn *api.Function) *api.FunctionRevision {
	if revisions := Of(cache, api.KeyOf(fn)); len(revisions) > 0 {
		return revisions[len(revisions)-1]
	}
	return nil
}

// Find returns the number of a function's newest revision with this spec and code, or zero.
func Find(cache *store.Cache, fn *api.Function, spec api.FunctionSpec, code api.PackageSpec) int {
	wanted := essence(api.FunctionRevisionSpec{Function: spec, Package: code})
	for _, revision := range slices.Backward(Of(cache, api.KeyOf(fn))) {
		if equality.Semantic.DeepEqual(essence(revision.Spec), wanted) {
			return revision.Spec.Revision
		}
	}
	return 0
}

// Pinned reports whether a trigger names the revision.
func Pinned(cache *store.Cache, revision *api.FunctionRevision) bool {
	return len(cache.AllReferrers(api.KeyOf(revision))) > 0
}

// next is the revision that a function's present state would be, or nil if there is nothing
// to record: its code is not built, or its latest revision says the same.
func next(cache *store.Cache, fn *api.Function) *api.FunctionRevision {
	spec := api.FunctionRevisionSpec{FunctionName: fn.Name, Revision: 1, Function: fn.Spec}
	marked := []api.Object{fn}
	if fn.Spec.Executor() != api.Container {
		pkg := store.Get[*api.Package](cache, fn.Spec.Package.PackageRef.Namespace, fn.Spec.Package.PackageRef.Name)
		if pkg == nil || !pkg.Deployable() {
			return nil
		}
		spec.Package = pkg.Spec
		marked = append(marked, pkg)
	}
	var origin api.Origin
	if latest := Latest(cache, fn); latest != nil {
		if equality.Semantic.DeepEqual(essence(latest.Spec), essence(spec)) {
			return nil
		}
		spec.Revision = latest.Spec.Revision + 1
		origin = api.OriginOf(latest)
	}
	if api.Validate(fn) != nil { // This comes last, as it costs most and every function is looked at after a start.
		return nil
	}
	revision := &api.FunctionRevision{Spec: spec}
	revision.ObjectMeta = metav1.ObjectMeta{
		Namespace: fn.Namespace, Name: revision.Target().RevisionName(),
		Annotations: map[string]string{api.FunctionUIDAnnotation: string(fn.UID)},
	}
	origin.Next(marked...).Mark(revision)
	return revision
}

// essence is what a revision runs, without where its code is kept.
func essence(spec api.FunctionRevisionSpec) []any {
	spec.Function.Package.PackageRef, spec.Function.Check = api.PackageRef{}, ""
	code := spec.Package.Deployment
	return []any{spec.Function, cmp.Or(code.SHA256(), code.URL), code.OCI, spec.Package.Directory}
}

// record adds a revision if the function has changed. Only then do the oldest ones go, and only after that
// do replaced saves, so a restore never loses one whose trigger it has yet to write.
func (r *Recorder) record(ctx context.Context, fn *api.Function) error {
	if err := r.removeForeign(ctx, fn); err != nil {
		return err
	}
	revision := next(r.cache, fn)
	if revision == nil {
		return r.removeSaves(ctx, fn)
	}
	signed := r.sign(revision, api.KeyOf(fn))
	created, err := r.store.Create(ctx, revision)
	if err != nil {
		return err
	}
	signed()
	if err := r.cache.Await(ctx, store.Wrote(created)); err != nil {
		return err
	}
	if api.OriginOf(revision).Save {
		r.saving.Store(api.KeyOf(fn), true)
	}
	return errors.Join(r.removeSaves(ctx, fn), r.removeUnneeded(ctx, fn, expired(Of(r.cache, api.KeyOf(fn)))))
}

// removeSaves leaves one revision of a run of "fission dev", once the function's status says that it serves.
func (r *Recorder) removeSaves(ctx context.Context, fn *api.Function) error {
	if _, saving := r.saving.Load(api.KeyOf(fn)); !saving {
		return nil
	}
	revisions, serving := Of(r.cache, api.KeyOf(fn)), fn.Status.Rollout.ServingRevision
	if err := r.removeUnneeded(ctx, fn, replacedSaves(revisions, serving)); err != nil {
		return err
	}
	if len(revisions) == 0 || revisions[len(revisions)-1].Spec.Revision == serving {
		r.saving.Delete(api.KeyOf(fn))
	}
	return nil
}

func (r *Recorder) removeUnneeded(ctx context.Context, fn *api.Function, old []*api.FunctionRevision) error {
	return r.remove(ctx, slices.DeleteFunc(old, func(revision *api.FunctionRevision) bool {
		return Pinned(r.cache, revision) || revision.Spec.Revision == fn.Status.Rollout.ServingRevision ||
			revision.Annotations[api.ServingAnnotation] != "" || r.InUse != nil && r.InUse(revision)
	}))
}

func (r *Recorder) remove(ctx context.Context, revisions []*api.FunctionRevision) (err error) {
	for _, revision := range revisions {
		deleteErr := r.store.Delete(ctx, api.KindFunctionRevision, revision.Namespace, revision.Name)
		if deleteErr == nil || apierrors.IsNotFound(deleteErr) {
			deleteErr = r.cache.Await(ctx, store.Deleted(revision))
		}
		err = errors.Join(err, deleteErr)
	}
	return err
}
