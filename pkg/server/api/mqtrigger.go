package api

import (
	"cmp"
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
	// MessageQueueType is "kafka", "rabbitmq" or "nats-jetstream". The last is the built-in broker,
	// unless Metadata has an address. "nats-streaming" is always the built-in broker.
	MessageQueueType string `json:"messageQueueType,omitempty"`
	// Kind is "fission" or "keda". Neither needs KEDA; the second gives calls the headers of its connectors too.
	Kind  string `json:"mqtkind,omitempty"`
	Topic string `json:"topic"`
	// ResponseTopic gets the body of each successful answer.
	ResponseTopic string `json:"respTopic,omitempty"`
	// ErrorTopic gets each message that failed every time.
	ErrorTopic string `json:"errorTopic,omitempty"`
	// MaxRetries counts the attempts after the first, whatever the failure.
	MaxRetries int `json:"maxRetries,omitempty"`
	// RetryFor, in place of MaxRetries, is how long an outage a message survives, such as "30m". A 4xx other
	// than 408 and 429 is then not retried, and the trigger slows down while its function fails everything.
	RetryFor string `json:"retryFor,omitempty"`
	// ContentType is that of each call. It defaults to the message's own, or else to "application/json".
	ContentType string `json:"contentType,omitempty"`
	// Metadata holds the broker's settings, such as its address.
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
	QueueKafka         = "kafka"
	QueueRabbitMQ      = "rabbitmq"
)

// QueueKindKEDA is the Kind of the triggers that Fission hands to KEDA.
const QueueKindKEDA = "keda"

func (s *MessageQueueTriggerSpec) onNATS() bool {
	return s.MessageQueueType == QueueJetStream || s.MessageQueueType == QueueNATSStreaming
}

// Unsupported says why a valid trigger cannot run, or is nil. Kafka and RabbitMQ have further rules for their metadata.
func (s *MessageQueueTriggerSpec) Unsupported() error {
	if !s.onNATS() && s.MessageQueueType != QueueKafka && s.MessageQueueType != QueueRabbitMQ {
		return fmt.Errorf("the message queue type %q is not supported: use one of %s, %s, %s",
			s.MessageQueueType, QueueJetStream, QueueKafka, QueueRabbitMQ)
	}
	return s.validateDelivery(field.NewPath("spec")).ToAggregate()
}

// Warnings tells of the parts of a valid trigger that have no effect.
func (s *MessageQueueTriggerSpec) Warnings() []string {
	if err := s.Unsupported(); err != nil {
		return []string{err.Error()}
	}
	ignored := s.ignoredMetadata()
	for name, set := range map[string]bool{
		"pollingInterval": s.PollingInterval != nil, "cooldownPeriod": s.CooldownPeriod != nil,
		"minReplicaCount": s.MinReplicaCount != nil, "maxReplicaCount": s.MaxReplicaCount != nil,
		"podspec": s.PodSpec != nil,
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
		spec.validateForWorkflow(path),
		validateChoice(path.Child("mqtkind"), spec.Kind, "fission", QueueKindKEDA),
		validateChoice(path.Child("messageQueueType"), spec.MessageQueueType, QueueJetStream, QueueNATSStreaming,
			QueueKafka, "aws-sqs-queue", "aws-kinesis-stream", "azure-storage-queue", "gcp-pubsub", "stan",
			QueueRabbitMQ, "redis"),
		validateCount(path.Child("maxRetries"), spec.MaxRetries),
		spec.validateRetryFor(path.Child("retryFor")))
	if !spec.onNATS() || spec.Kind == QueueKindKEDA {
		return problems // Any trigger of Fission's can be stored. Unsupported tells of its mistakes.
	}
	return append(problems, spec.validateDelivery(path)...)
}

func (s *MessageQueueTriggerSpec) validateDelivery(path *field.Path) field.ErrorList {
	mediaType, _, err := mime.ParseMediaType(s.ContentType)
	typed := err == nil && strings.Contains(mediaType, "/") && !strings.ContainsFunc(s.ContentType, unicode.IsControl)
	problems := slices.Concat(
		validateTopic(path.Child("topic"), s.Topic),
		s.validateOutput(path.Child("respTopic"), s.ResponseTopic),
		s.validateOutput(path.Child("errorTopic"), s.ErrorTopic),
		check(s.ContentType == "" || typed, path.Child("contentType"), s.ContentType,
			`must be a media type such as "text/plain"`))
	if !s.onNATS() {
		return problems
	}
	_, badMetadata := s.readMetadata(path.Child("metadata"))
	problems = append(problems, badMetadata...)
	if s.Secret != "" {
		problems = slices.Concat(problems, validateDottedName(path.Child("secret"), s.Secret),
			check(s.Metadata[serverKey] != "", path.Child("secret"), s.Secret,
				"the built-in broker takes no credentials; for your own, add the metadata "+serverExample))
	}
	return problems
}

func (s *MessageQueueTriggerSpec) validateOutput(path *field.Path, topic string) field.ErrorList {
	if topic == "" {
		return nil
	}
	return append(validateTopic(path, topic),
		check(topic != s.Topic, path, topic,
			fmt.Sprintf("the trigger would feed itself for ever; use another topic, such as %q", topic+".out"))...)
}

func validateTopic(path *field.Path, topic string) field.ErrorList {
	return check(ValidateTopic(topic) == nil, path, topic, topicAdvice)
}
