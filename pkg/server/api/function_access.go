package api

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ProtectedAnnotation is "true" on a function or a workflow that has, or has had, a route that needs a credential. The
// controller keeps it there, also when a write leaves it out, so that deleting the route opens nothing.
// Writing "false" removes it.
const ProtectedAnnotation = "fission.io/protected"

// Protectable is what a route leads to: a function or a workflow.
type Protectable interface {
	Object
	Protected() bool
	SetProtected(protected bool)
}

// Protected reports whether the function has ProtectedAnnotation.
func (f *Function) Protected() bool { return f.Annotations[ProtectedAnnotation] == "true" }

// SetProtected adds or removes ProtectedAnnotation.
func (f *Function) SetProtected(protected bool) { setProtected(&f.ObjectMeta, protected) }

// Protected reports whether the workflow has ProtectedAnnotation.
func (w *Workflow) Protected() bool { return w.Annotations[ProtectedAnnotation] == "true" }

// SetProtected adds or removes ProtectedAnnotation.
func (w *Workflow) SetProtected(protected bool) { setProtected(&w.ObjectMeta, protected) }

func setProtected(meta *metav1.ObjectMeta, protected bool) {
	if protected {
		metav1.SetMetaDataAnnotation(meta, ProtectedAnnotation, "true")
	} else {
		delete(meta.Annotations, ProtectedAnnotation)
	}
}

// migrateAccess drops a stored marker. The routes that caused it protect the function by themselves.
func (f *Function) migrateAccess() {
	if hasStoredMarker(f) {
		delete(f.Annotations, UnreadableAnnotation)
	}
}
