package api

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// MessageQueueTrigger calls a function for each message on a topic.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Topic,type=string,JSONPath=`.spec.topic`
// +kubebuilder:printcolumn:name=Function,type=string,JSONPath=`.spec.functionref.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type MessageQueueTrigger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              MessageQueueTriggerSpec `json:"spec"`
	Status            TriggerStatus           `json:"status,omitzero"`
}

// MessageQueueTriggerSpec is what a user states about a MessageQueueTrigger.
// +kubebuilder:object:generate=true
type MessageQueueTriggerSpec struct {
	FunctionReference FunctionReference `json:"functionref"`
	// MessageQueueType is empty or "nats-streaming" for the built-in broker, or "nats-jetstream".
	MessageQueueType string `json:"messageQueueType,omitempty"`
	// Kind is "fission" or "keda".
	Kind  string `json:"mqtkind,omitempty"`
	Topic string `json:"topic"`
	// ResponseTopic gets the body of each successful answer.
	ResponseTopic string `json:"respTopic,omitempty"`
	// ErrorTopic gets a message for each one that failed every time.
	ErrorTopic string `json:"errorTopic,omitempty"`
	// MaxRetries counts the attempts after the first.
	MaxRetries  int    `json:"maxRetries,omitempty"`
	ContentType string `json:"contentType,omitempty"`
	// Metadata holds settings of the broker, such as its address.
	Metadata map[string]string `json:"metadata,omitempty"`
	// Secret names a Secret with the broker's credentials.
	Secret string `json:"secret,omitempty"`

	// The remaining fields configure KEDA. They are kept, and have no effect.

	PollingInterval *int32 `json:"pollingInterval,omitempty"`
	CooldownPeriod  *int32 `json:"cooldownPeriod,omitempty"`
	MinReplicaCount *int32 `json:"minReplicaCount,omitempty"`
	MaxReplicaCount *int32 `json:"maxReplicaCount,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodSpec *corev1.PodSpec `json:"podspec,omitempty"`
}

func (t *MessageQueueTrigger) status() *Status { return &t.Status.Status }
func (t *MessageQueueTrigger) setDefaults()    { t.Spec.FunctionReference.setDefaults() }

func (t *MessageQueueTrigger) validate(path *field.Path) field.ErrorList {
	return slices.Concat(
		t.Spec.FunctionReference.validateSingle(path.Child("functionref")),
		validateCount(path.Child("maxRetries"), t.Spec.MaxRetries))
}
