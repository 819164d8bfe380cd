package revision

import (
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Attribute makes an author that of the functions' next revisions. Call it before a change is stored, and settle once
// Record has seen that, or it has failed. A function whose package is being built keeps its author until then.
func (r *Recorder) Attribute(functions []api.Key, author api.Author) (settle func()) {
	for _, function := range functions {
		r.authors.Store(function, &author)
	}
	return func() {
		for _, function := range functions {
			if !r.awaitsBuild(function) {
				r.authors.CompareAndDelete(function, &author)
			}
		}
	}
}

func (r *Recorder) awaitsBuild(function api.Key) bool {
	fn, exists := r.cache.Lookup(function).(*api.Function)
	if !exists {
		return false
	}
	pkg := store.Get[*api.Package](r.cache, fn.Spec.Package.PackageRef.Namespace, fn.Spec.Package.PackageRef.Name)
	// A build may have ended just now, and its revision be still to come.
	return pkg != nil && pkg.Status.BuildStatus.InProgress() || next(r.cache, fn) != nil
}

// sign gives a new revision the author that waits for it, and returns what to call once that is stored.
func (r *Recorder) sign(revision *api.FunctionRevision, function api.Key) (stored func()) {
	author, waits := r.authors.Load(function)
	if waits {
		author.(*api.Author).Mark(revision)
	}
	return func() { r.authors.CompareAndDelete(function, author) }
}
