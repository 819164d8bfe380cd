package revision

import (
	"context"
	"errors"
	"maps"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Belongs reports whether a revision is one of this function, and not of an earlier one with the same name.
// A revision that a restore or an older release wrote names no UID, and belongs to the function that it finds.
func Belongs(revision *api.FunctionRevision, fn *api.Function) bool {
	return ownerOf(revision) == "" || ownerOf(revision) == string(fn.UID)
}

func ownerOf(revision *api.FunctionRevision) string {
	return revision.Annotations[api.FunctionUIDAnnotation]
}

// removeForeign deletes the revisions of a function's earlier namesakes.
func (r *Recorder) removeForeign(ctx context.Context, fn *api.Function) error {
	all := store.Referrers[*api.FunctionRevision](r.cache, api.KeyOf(fn))
	isOwn := func(revision *api.FunctionRevision) bool { return Belongs(revision, fn) }
	return r.remove(ctx, slices.DeleteFunc(all, isOwn))
}

// Disown lets the next function of this name have the revisions. It is for undoing a deletion, which changes the UID.
func (r *Recorder) Disown(ctx context.Context, function api.Key) error {
	return r.setOwner(ctx, store.Referrers[*api.FunctionRevision](r.cache, function), "")
}

func (r *Recorder) setOwner(ctx context.Context, revisions []*api.FunctionRevision, uid string) (err error) {
	for _, revision := range revisions {
		if ownerOf(revision) == uid {
			continue
		}
		annotations := map[string]string{}
		maps.Copy(annotations, revision.Annotations)
		annotations[api.FunctionUIDAnnotation] = uid
		if uid == "" {
			delete(annotations, api.FunctionUIDAnnotation)
		}
		revision = revision.DeepCopy()
		revision.Annotations = annotations
		written, failure := r.store.Update(ctx, revision)
		if failure == nil {
			failure = r.cache.Await(ctx, store.Wrote(written))
		}
		err = errors.Join(err, failure)
	}
	return err
}
