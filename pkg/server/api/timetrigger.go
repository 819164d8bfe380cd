package api

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// TimeTrigger calls a function on a schedule.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Cron,type=string,JSONPath=`.spec.cron`
// +kubebuilder:printcolumn:name=Function,type=string,JSONPath=`.spec.functionref.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type TimeTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              TimeTriggerSpec `json:"spec"`
	Status            TriggerStatus   `json:"status,omitzero"`
}

// TimeTriggerSpec is what a user states about a TimeTrigger.
// +kubebuilder:object:generate=true
type TimeTriggerSpec struct {
	// Cron has five fields from the minute, six from the second, or a form such as "@every 30s".
	Cron string `json:"cron"`
	// TimeZone is a name such as "Europe/Paris". Empty means UTC.
	TimeZone          string            `json:"timeZone,omitempty"`
	FunctionReference FunctionReference `json:"functionref"`
	// Method defaults to POST.
	Method  string `json:"method,omitempty"`
	Subpath string `json:"subpath,omitempty"`
}

func (t *TimeTrigger) status() *Status { return &t.Status.Status }

func (t *TimeTrigger) setDefaults() {
	t.Spec.FunctionReference.setDefaults()
	t.Spec.Method = strings.ToUpper(t.Spec.Method)
}

func (t *TimeTrigger) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		t.Spec.FunctionReference.validateSingle(path.Child("functionref")),
		validateMethod(path.Child("method"), t.Spec.Method))
}
