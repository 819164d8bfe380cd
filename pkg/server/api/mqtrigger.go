package api

import (
	"cmp"
	"errors"
	"fmt"
	"mime"
	"slices"
	"strings"
	"unicode"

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
	// MessageQueueType is "nats-jetstream": the built-in broker, unless Metadata has an
	// address. "nats-streaming" is always the built-in broker.
	MessageQueueType string `json:"messageQueueType,omitempty"`
	// Kind is "fission". A trigger of the kind "keda" is kept, and does not run.
	Kind  string `json:"mqtkind,omitempty"`
	Topic string `json:"topic"`
	// ResponseTopic gets the body of each successful answer.
	ResponseTopic string `json:"respTopic,omitempty"`
	// ErrorTopic gets each message that failed every time.
	ErrorTopic string `json:"errorTopic,omitempty"`
	// MaxRetries counts the attempts after the first.
	MaxRetries int `json:"maxRetries,omitempty"`
	// ContentType is that of each call. It defaults to the message's own, or else to "application/json".
	ContentType string `json:"contentType,omitempty"`
	// Metadata holds settings: natsServer, stream, consumer, parallelism, ackWait and deliverPolicy.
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

// The values of MessageQueueType that run.
const (
	QueueJetStream     = "nats-jetstream"
	QueueNATSStreaming = "nats-streaming"
)

// Unsupported says why a valid trigger cannot run, or is nil.
func (s *MessageQueueTriggerSpec) Unsupported() error {
	switch {
	case s.MessageQueueType != QueueJetStream && s.MessageQueueType != QueueNATSStreaming:
		return fmt.Errorf("the message queue type %q is not supported: use %s, with the built-in broker or a NATS server of your own", s.MessageQueueType, QueueJetStream)
	case s.Kind == "keda":
		return errors.New(`KEDA is not supported: set mqtkind to "fission", which reads the topic without it`)
	}
	return nil
}

// Warnings tells of the parts of a valid trigger that have no effect.
func (s *MessageQueueTriggerSpec) Warnings() []string {
	if err := s.Unsupported(); err != nil {
		return []string{err.Error()}
	}
	ignored := s.ignoredMetadata()
	for name, set := range map[string]bool{
		"pollingInterval": s.PollingInterval != nil, "cooldownPeriod": s.CooldownPeriod != nil,
		"minReplicaCount": s.MinReplicaCount != nil, "maxReplicaCount": s.MaxReplicaCount != nil, "podspec": s.PodSpec != nil,
	} {
		if set {
			ignored = append(ignored, name)
		}
	}
	if len(ignored) == 0 {
		return nil
	}
	slices.Sort(ignored)
	return []string{"these settings of KEDA have no effect: " + strings.Join(ignored, ", ")}
}

func (t *MessageQueueTrigger) status() *Status { return &t.Status.Status }

func (t *MessageQueueTrigger) setDefaults() {
	t.Spec.FunctionReference.setDefaults()
	t.Spec.MessageQueueType = strings.ToLower(cmp.Or(t.Spec.MessageQueueType, QueueJetStream))
	t.Spec.Kind = strings.ToLower(cmp.Or(t.Spec.Kind, "fission"))
}

func (t *MessageQueueTrigger) validate(path *field.Path) field.ErrorList {
	spec := &t.Spec
	problems := slices.Concat(
		spec.FunctionReference.validateSingle(path.Child("functionref")),
		validateChoice(path.Child("mqtkind"), spec.Kind, "fission", "keda"),
		validateChoice(path.Child("messageQueueType"), spec.MessageQueueType, QueueJetStream, QueueNATSStreaming,
			"kafka", "aws-sqs-queue", "aws-kinesis-stream", "azure-storage-queue", "gcp-pubsub", "stan", "rabbitmq", "redis"),
		validateCount(path.Child("maxRetries"), spec.MaxRetries))
	if spec.Unsupported() != nil {
		return problems // Other brokers have rules of their own for the rest.
	}
	mediaType, _, err := mime.ParseMediaType(spec.ContentType)
	typed := err == nil && strings.Contains(mediaType, "/") && !strings.ContainsFunc(spec.ContentType, unicode.IsControl)
	_, badMetadata := spec.readMetadata(path.Child("metadata"))
	problems = slices.Concat(problems, badMetadata,
		validateTopic(path.Child("topic"), spec.Topic),
		spec.validateOutput(path.Child("respTopic"), spec.ResponseTopic),
		spec.validateOutput(path.Child("errorTopic"), spec.ErrorTopic),
		check(spec.ContentType == "" || typed, path.Child("contentType"), spec.ContentType, `must be a media type such as "text/plain"`))
	if spec.Secret != "" {
		problems = slices.Concat(problems, validateDottedName(path.Child("secret"), spec.Secret),
			check(spec.Metadata[serverKey] != "", path.Child("secret"), spec.Secret, "the built-in broker takes no credentials; for your own, add the metadata "+serverExample))
	}
	return problems
}

func (s *MessageQueueTriggerSpec) validateOutput(path *field.Path, topic string) field.ErrorList {
	if topic == "" {
		return nil
	}
	return append(validateTopic(path, topic),
		check(topic != s.Topic, path, topic, fmt.Sprintf("the trigger would feed itself for ever; use another topic, such as %q", topic+".out"))...)
}

func validateTopic(path *field.Path, topic string) field.ErrorList {
	return check(ValidateTopic(topic) == nil, path, topic, topicAdvice)
}
