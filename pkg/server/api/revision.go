package api

import (
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// FunctionUIDAnnotation holds the UID of the function that a revision belongs to. Only the server sets it.
const FunctionUIDAnnotation = "fission.io/function-uid"

// FunctionRevision is an immutable record of a function's spec and code at one time.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Function,type=string,JSONPath=`.spec.functionName`
// +kubebuilder:printcolumn:name=Revision,type=integer,JSONPath=`.spec.revision`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type FunctionRevision struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	// +kubebuilder:validation:XValidation:rule="self.functionName == oldSelf.functionName && self.revision == oldSelf.revision",message="a revision cannot be changed"
	Spec   FunctionRevisionSpec `json:"spec"`
	Status Status               `json:"status,omitzero"`
}

// FunctionRevisionSpec holds all that is needed to run the revision without its package.
// +kubebuilder:object:generate=true
type FunctionRevisionSpec struct {
	// FunctionName is the function, in the same namespace, that this is a revision of.
	FunctionName string `json:"functionName"`
	// Revision counts from 1.
	Revision int          `json:"revision"`
	Function FunctionSpec `json:"function"`
	// Package is the function's package as it was built. A container function has none.
	Package PackageSpec `json:"package,omitzero"`
}

// RevisionName is the name of the FunctionRevision that a pinned target stands for.
func (t Target) RevisionName() string { return t.Function + ".v" + strconv.Itoa(t.Revision) }

// Target is how a reference pins this revision.
func (r *FunctionRevision) Target() Target { return Target{r.Spec.FunctionName, r.Spec.Revision} }

func (r *FunctionRevision) status() *Status { return &r.Status }

func (r *FunctionRevision) setDefaults() {
	r.Spec.Function.setDefaults(r.Namespace)
	r.Spec.Package.Environment.defaultTo(r.Namespace)
}

func (r *FunctionRevision) validate(path *field.Path) field.ErrorList {
	name := r.Target().RevisionName()
	return slices.Concat(
		validateName(path.Child("functionName"), r.Spec.FunctionName),
		check(r.Spec.Revision > 0, path.Child("revision"), r.Spec.Revision, "revisions count from 1"),
		check(r.Name == name, field.NewPath("metadata", "name"), r.Name, "must be "+name),
		r.Spec.Function.validate(path.Child("function"), r.Namespace),
		r.Spec.Package.Source.validate(path.Child("package", "source")),
		r.Spec.Package.Deployment.validate(path.Child("package", "deployment")),
	)
}
