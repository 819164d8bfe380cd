package api

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Message is what a topic holds.
type Message struct {
	// Sequence rises with each message of a topic. The broker sets it, and Time.
	Sequence uint64      `json:"sequence"`
	Time     time.Time   `json:"time"`
	Header   http.Header `json:"header,omitempty"`
	// Partition is set by Kafka, where Sequence is the offset in it. RabbitMQ sets neither.
	Partition *int32 `json:"partition,omitempty"`
	// Data is base64 in JSON, as it need not be text.
	Data []byte `json:"data"`
}

const (
	// MessageHeaderPrefix marks the headers of a request to publish that are meant for the
	// message, which gets them without it. Content-Type needs no mark.
	MessageHeaderPrefix = "X-Message-"
	// MessageErrorHeader says why a message is on an error topic.
	MessageErrorHeader = "Message-Error"
	// MessageTriggerHeader names the trigger that put it there, as NAMESPACE/NAME.
	MessageTriggerHeader = "Message-Trigger"
	// MessageDoneHeader is on a message that came from a dump. It names, with spaces
	// between, the triggers that had finished or replayed it before.
	MessageDoneHeader = "X-Fission-Done"
	// MessageKeyHeader is a Kafka record's key. One that is not plain text is in MessageBinaryKeyHeader instead.
	MessageKeyHeader       = "Message-Key"
	MessageBinaryKeyHeader = "Message-Key-Base64"
	// MessageTombstoneHeader is "true" for a Kafka record whose value is null.
	MessageTombstoneHeader = "Message-Tombstone"
)

// Topic describes a topic of the built-in broker.
type Topic struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Messages  uint64 `json:"messages"`
	Bytes     uint64 `json:"bytes"`
	// Waiting counts the messages that the slowest of the topic's triggers has yet to finish.
	Waiting     uint64    `json:"waiting"`
	LastMessage time.Time `json:"lastMessage,omitzero"`
}

const topicAdvice = `use at most 249 letters, digits, "-", "_" and single inner dots, as in "orders.created"`

// ValidateTopic checks the name of a topic.
func ValidateTopic(name string) error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	if len(name) > 249 || strings.Trim(name, allowed) != "" || slices.Contains(strings.Split(name, "."), "") {
		return fmt.Errorf("%q is not a topic's name: %s", name, topicAdvice)
	}
	return nil
}
