package api

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// CanaryConfig moves a route's weight from one function to another, step by step.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Trigger,type=string,JSONPath=`.spec.trigger`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type CanaryConfig struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              CanaryConfigSpec   `json:"spec"`
	Status            CanaryConfigStatus `json:"status,omitzero"`
}

// CanaryConfigSpec is what a user states about a CanaryConfig.
type CanaryConfigSpec struct {
	// Trigger names a route whose weights name both functions.
	Trigger string `json:"trigger"`
	// NewFunction is a target such as "hello-v2" or "hello@3", as is OldFunction.
	NewFunction string `json:"newfunction"`
	OldFunction string `json:"oldfunction"`
	// WeightIncrement is how many points move at each step.
	WeightIncrement int `json:"weightincrement,omitempty"`
	// Duration is the time between steps, such as "2m".
	Duration string `json:"duration,omitempty"`
	// FailureThreshold is the percentage of failures past which all weight moves back.
	FailureThreshold int `json:"failurethreshold,omitempty"`
	// FailureType is "status-code": answers from 400 up are failures.
	FailureType string `json:"failureType,omitempty"`
}

// CanaryConfigStatus is how far a canary has come.
// +kubebuilder:object:generate=true
type CanaryConfigStatus struct {
	Status `json:",inline"`
	// State is "pending", "succeeded", "failed" or "aborted".
	State string `json:"status,omitempty"`
}

func (c *CanaryConfig) status() *Status { return &c.Status.Status }
func (c *CanaryConfig) setDefaults()    {}

func (c *CanaryConfig) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		validateName(path.Child("trigger"), c.Spec.Trigger),
		validateChoice(path.Child("failureType"), c.Spec.FailureType, "status-code"))
}
