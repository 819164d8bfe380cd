// Package broker is the interface between queue triggers and message brokers. The trigger decides what becomes of
// a message. The broker decides how many are handled at once, in which order, and how progress is stored.
// It acknowledges a message only when the trigger says that it is done, and with no space it refuses.
package broker

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Type describes one kind of broker.
type Type struct {
	// Names are the values of messageQueueType that choose it.
	Names []string
	// Check refuses a trigger that it cannot run, or warns of the settings that have no effect.
	Check func(spec *api.MessageQueueTriggerSpec) (warnings []string, err error)
	// Address names a trigger's server, without credentials. It is "" for the built-in broker.
	Address func(spec *api.MessageQueueTriggerSpec) string
	// Dial connects to that server. Secret is the data of the trigger's Secret, if it has one.
	Dial func(ctx context.Context, spec *api.MessageQueueTriggerSpec, secret map[string][]byte) (Broker, error)
}

// Broker is one connection. A topic is created when it is first needed.
type Broker interface {
	// Publish returns once a message is stored.
	Publish(ctx context.Context, topic string, message api.Message) error
	// Forward publishes a message that this connection has delivered, as the server had it, with some headers more.
	Forward(ctx context.Context, topic string, delivery Delivery, notes http.Header) error
	// Read yields what a topic holds, and with follow each later message too. It affects no subscription.
	Read(ctx context.Context, topic string, follow bool) (iter.Seq2[api.Message, error], error)
	// Subscribe stores where a subscription begins, unless it has begun, so that no later message is missed.
	Subscribe(ctx context.Context, subscription Subscription) error
	// Position says where a subscription would go on. Its Next is empty on a broker whose topics have no positions.
	Position(ctx context.Context, subscription Subscription) (api.QueuePosition, error)
	// Consume hands over each unfinished message of a subscription, at least once, until ctx ends or the
	// connection fails. It does not wait for the handlers that are still running then.
	Consume(ctx context.Context, subscription Subscription, handler Handler) error
	// Backlog counts the messages that a subscription has yet to finish.
	Backlog(ctx context.Context, subscription Subscription) (int64, error)
	// Drain offers take each message of a topic, oldest first, that no earlier Drain of the replay has offered.
	// It stops at the topic's present end, or at take's first error; that message is offered again next time.
	// A broker whose topics have no such position removes what is taken, and offers the rest again.
	Drain(ctx context.Context, replay Subscription, take func(api.Message) (taken bool, err error)) error
	// Unsubscribe deletes a subscription's stored progress, if there is any.
	Unsubscribe(ctx context.Context, subscription Subscription) error
	// Close waits for the running handlers, stores their results, and disconnects.
	Close()
}

// Subscription is one trigger's stored progress in its topic.
type Subscription struct {
	// Name is unique to the trigger and the topic.
	Name string
	// Spec has the topic, and the metadata that the broker takes its settings from.
	Spec *api.MessageQueueTriggerSpec
	// Created is when the trigger was made.
	Created time.Time
	// From is where to begin if the server has no progress under Name. It may be empty.
	From api.QueuePosition
	// Replay is set if the topic is the trigger's error topic, and the progress is that of Drain.
	Replay bool
	// Attempts outlives connections. It may be nil.
	Attempts *Attempts
}

// Handler receives a subscription's messages.
type Handler interface {
	// Subscribed is called once no message published from then on can be missed.
	Subscribed()
	// Lost tells of messages that the server deleted before they were read.
	Lost(count int64, where string)
	// Handle processes one message, and may be called for several at once. The context is cancelled when Consume
	// ends, or the message is reassigned to another consumer. It has a deadline if the server wants the message back.
	Handle(ctx context.Context, delivery Delivery) Outcome
}

// Delivery is one attempt at a message.
type Delivery struct {
	api.Message
	// Attempt counts from 1.
	Attempt int
	// Last is set if the server might delete the message, were it handed back again.
	Last bool
	// DeadLetters is set if the server keeps a message that is rejected.
	DeadLetters bool
	// Native is the message in the broker's own form, for Forward.
	Native any
}

// Outcome is what became of a delivery.
type Outcome struct {
	// Done means that the message has succeeded, or that a whole copy is kept. Otherwise it comes again,
	// and a broker that keeps order holds back later ones.
	Done bool
	// Rejected comes with Done for a message that has failed and is on no error topic.
	Rejected bool
	// Delay is how long until it comes again, unless Sooner ends before that. Sooner may be nil.
	Delay  time.Duration
	Sooner context.Context
}

// The errors of Publish that callers tell apart.
var (
	ErrTooLarge = errors.New("the message is too large")
	// ErrUnsuitable means that the topic takes no message of this form, such as one with no key.
	ErrUnsuitable = errors.New("the topic does not take this message")
	ErrFull       = errors.New("the broker is full")
	// ErrDisconnected means that the caller must connect again.
	ErrDisconnected = errors.New("the connection has ended")
)

// Refused reports whether publishing the same message again cannot help.
func Refused(err error) bool { return errors.Is(err, ErrTooLarge) || errors.Is(err, ErrUnsuitable) }

// Replaces reports whether one of Forward's notes takes the place of a header. Brokers' names have a letter case.
func Replaces(notes http.Header, header string) bool {
	for name := range notes {
		if strings.EqualFold(name, header) {
			return true
		}
	}
	return false
}
