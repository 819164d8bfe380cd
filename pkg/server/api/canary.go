package api

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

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
// +kubebuilder:object:generate=true
type CanaryConfigSpec struct {
	// Trigger names a route whose weights name both functions.
	Trigger string `json:"trigger"`
	// NewFunction is a target such as "hello-v2" or "hello@3", as is OldFunction.
	NewFunction string `json:"newfunction"`
	OldFunction string `json:"oldfunction"`
	// WeightIncrement is how many points move at each step. Zero means 20.
	WeightIncrement int `json:"weightincrement,omitempty"`
	// Duration is the time between steps. Empty means "2m".
	Duration string `json:"duration,omitempty"`
	// FailureThreshold is the percentage of failures past which all weight moves back. Unset means 10.
	FailureThreshold *int `json:"failurethreshold,omitempty"`
	// FailureType is "status-code": answers from 500 up are failures.
	FailureType string `json:"failureType,omitempty"`
}

// CanaryConfigStatus is how far a canary has come.
// +kubebuilder:object:generate=true
type CanaryConfigStatus struct {
	Status `json:",inline"`
	// State is "pending", "succeeded", "failed" or "aborted".
	State string `json:"status,omitempty"`
}

// The states of a canary. All but the first are final.
const (
	CanaryPending   = "pending"
	CanarySucceeded = "succeeded"
	CanaryFailed    = "failed"
	CanaryAborted   = "aborted"
)

// CanaryOutcomeAnnotation holds a canary's final state and a digest of the spec that ended so.
// Unlike a status it survives a dump, so a restored canary does not start again.
const CanaryOutcomeAnnotation = "fission.io/canary-outcome"

// CanaryInterval is the Duration of a canary that states none.
const CanaryInterval = "2m"

// Step is how many points move at a time.
func (s *CanaryConfigSpec) Step() int { return cmp.Or(s.WeightIncrement, 20) }

// Interval is the time between the steps of a valid canary.
func (s *CanaryConfigSpec) Interval() time.Duration {
	interval, _ := time.ParseDuration(cmp.Or(s.Duration, CanaryInterval))
	return interval
}

// Threshold is the highest percentage of failures that is tolerated.
func (s *CanaryConfigSpec) Threshold() int {
	if s.FailureThreshold == nil {
		return 10
	}
	return *s.FailureThreshold
}

// Fits says why the canary cannot move the weights of a route, or is nil.
func (s *CanaryConfigSpec) Fits(route *HTTPTrigger) error {
	reference := route.Spec.FunctionReference
	_, hasOld := reference.FunctionWeights[s.OldFunction]
	_, hasNew := reference.FunctionWeights[s.NewFunction]
	if reference.Type == ReferenceByWeights && hasOld && hasNew {
		return nil
	}
	return fmt.Errorf("route %[1]q needs a weight for both functions; give them with: "+
		"fission route update %[1]s --function %[2]s --weight 100 --function %[3]s --weight 0",
		route.Name, s.OldFunction, s.NewFunction)
}

func (s *CanaryConfigSpec) digest() string {
	sum := sha256.Sum256(fmt.Appendln(nil, s.Trigger, s.OldFunction, s.NewFunction, s.Step(), s.Interval(), s.Threshold()))
	return fmt.Sprintf("%x", sum[:6])
}

// Outcome is the final state that the present spec has reached, or "".
func (c *CanaryConfig) Outcome() string {
	state, digest, _ := strings.Cut(c.Annotations[CanaryOutcomeAnnotation], " ")
	if digest != c.Spec.digest() {
		return ""
	}
	return state
}

// SetOutcome records a final state for the present spec.
func (c *CanaryConfig) SetOutcome(state string) {
	metav1.SetMetaDataAnnotation(&c.ObjectMeta, CanaryOutcomeAnnotation, state+" "+c.Spec.digest())
}

func (c *CanaryConfig) status() *Status { return &c.Status.Status }

func (c *CanaryConfig) setDefaults() {
	c.Spec.FailureType = cmp.Or(c.Spec.FailureType, "status-code")
	// Fission's own canaries have a state and no conditions.
	if len(c.Status.Conditions) == 0 &&
		slices.Contains([]string{CanarySucceeded, CanaryFailed, CanaryAborted}, c.Status.State) {
		c.SetOutcome(c.Status.State)
	}
}

func (c *CanaryConfig) validate(path *field.Path) field.ErrorList {
	spec := &c.Spec
	return slices.Concat(
		validateName(path.Child("trigger"), spec.Trigger),
		validateTarget(path.Child("newfunction"), spec.NewFunction),
		validateTarget(path.Child("oldfunction"), spec.OldFunction),
		check(spec.NewFunction != spec.OldFunction, path.Child("newfunction"), spec.NewFunction,
			`must differ from the old function, as "hello@2" does from "hello@1"`),
		check(spec.Step() > 0 &&
			spec.Step() <= 100, path.Child("weightincrement"), spec.WeightIncrement, "must be between 1 and 100, such as 20"),
		check(spec.Interval() >= time.Second, path.Child("duration"), spec.Duration,
			`must be a second or more, such as "30s" or "2m"`),
		check(spec.Threshold() >= 0 && spec.Threshold() <= 100, path.Child("failurethreshold"), spec.Threshold(),
			"must be a percentage between 0 and 100, such as 10"),
		validateChoice(path.Child("failureType"), spec.FailureType, "status-code"))
}

func validateTarget(path *field.Path, text string) field.ErrorList {
	target, err := ParseTarget(text)
	if err != nil {
		return check(false, path, text, err.Error())
	}
	return validateName(path, target.Function)
}
