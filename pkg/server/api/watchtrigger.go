package api

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// KubernetesWatchTrigger calls a function for each change to Kubernetes objects of one type.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Type,type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name=Function,type=string,JSONPath=`.spec.functionref.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type KubernetesWatchTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              KubernetesWatchTriggerSpec `json:"spec"`
	Status            TriggerStatus              `json:"status,omitzero"`
}

// KubernetesWatchTriggerSpec is what a user states about a KubernetesWatchTrigger.
// +kubebuilder:object:generate=true
type KubernetesWatchTriggerSpec struct {
	// Namespace is the one watched, by default the trigger's own.
	Namespace string `json:"namespace,omitempty"`
	// Type is "pod", "service", "replicationcontroller" or "job", in any letter case.
	Type string `json:"type,omitempty"`
	// LabelSelector keeps to the objects that have all of these labels.
	LabelSelector     map[string]string `json:"labelselector,omitempty"`
	FunctionReference FunctionReference `json:"functionref"`
}

func (t *KubernetesWatchTrigger) status() *Status { return &t.Status.Status }

func (t *KubernetesWatchTrigger) setDefaults() {
	t.Spec.FunctionReference.setDefaults()
	t.Spec.Namespace = cmp.Or(t.Spec.Namespace, t.Namespace)
	t.Spec.Type = strings.ToLower(cmp.Or(t.Spec.Type, "pod"))
}

func (t *KubernetesWatchTrigger) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		t.Spec.FunctionReference.validateSingle(path.Child("functionref")),
		check(t.Spec.FunctionReference.Workflow == "", path.Child("functionref", "workflow"),
			t.Spec.FunctionReference.Workflow, "a watch calls a function, which may start the workflow"),
		validateName(path.Child("namespace"), t.Spec.Namespace),
		validateChoice(path.Child("type"), t.Spec.Type, "pod", "service", "replicationcontroller", "job"),
		check(len(metavalidation.ValidateLabels(t.Spec.LabelSelector, path)) == 0, path.Child("labelselector"),
			labels.FormatLabels(t.Spec.LabelSelector),
			`must hold labels and their values, as in "app=web,tier=front"`))
}
