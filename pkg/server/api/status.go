package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The types of condition that objects carry.
const (
	// ConditionReady says whether the object does its job, and if not, why.
	ConditionReady = "Ready"
	// ConditionAccepted appears once an object is invalid, or asks for something
	// that this installation cannot honour.
	ConditionAccepted = "Accepted"
)

// Status is the part of its status that every fission.io kind has.
// +kubebuilder:object:generate=true
type Status struct {
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Rollout is set for functions alone.
	Rollout RolloutStatus `json:"rollout,omitzero"`
}

// TriggerStatus is the status of a trigger that calls its function by itself.
// +kubebuilder:object:generate=true
type TriggerStatus struct {
	Status `json:",inline"`
	// LastRun is when the trigger last called its function.
	LastRun *metav1.Time `json:"lastRun,omitempty"`
	// LastError is why that call failed. It is empty after a success.
	LastError string `json:"lastError,omitempty"`
	// Backlog counts the messages that a queue trigger has yet to finish.
	Backlog int64 `json:"backlog,omitempty"`
	// Failures counts the messages for which a queue trigger has used up its attempts.
	Failures int64 `json:"failures,omitempty"`
	// Positions say how far a queue trigger has come on an outside broker. It goes on there if the broker
	// has no record of it, as after a restore.
	Positions []QueuePosition `json:"positions,omitempty"`
	// LostMessages counts those that the broker deleted before a queue trigger had read them.
	LostMessages int64 `json:"lostMessages,omitempty"`
	// LastLoss says when that last happened, and where.
	LastLoss string `json:"lastLoss,omitempty"`
	// NextRun is the tick that a time trigger waits for.
	NextRun *metav1.Time `json:"nextRun,omitempty"`
	// SkippedTicks counts the ticks at which a time trigger made no call.
	SkippedTicks int64 `json:"skippedTicks,omitempty"`
	// LastSkip says when ticks were last skipped, and why.
	LastSkip string `json:"lastSkip,omitempty"`
}

// TriggerStatusOf points to the status of a time, watch or message queue trigger. It is nil for other kinds.
func TriggerStatusOf(obj Object) *TriggerStatus {
	switch trigger := obj.(type) {
	case *TimeTrigger:
		return &trigger.Status
	case *KubernetesWatchTrigger:
		return &trigger.Status
	case *MessageQueueTrigger:
		return &trigger.Status
	}
	return nil
}

// StatusOf points to the common status of obj. It is nil for a Secret or a ConfigMap.
func StatusOf(obj Object) *Status {
	if own, ok := obj.(ownObject); ok {
		return own.status()
	}
	return nil
}
