// Package broker is the interface between queue triggers and message brokers. The trigger decides what becomes of
// a message. The broker decides how many are handled at once, in which order, and how progress is stored.
package broker

import (
	"context"
	"errors"
	"iter"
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
	// Read yields what a topic holds, and with follow each later message too. It affects no subscription.
	Read(ctx context.Context, topic string, follow bool) (iter.Seq2[api.Message, error], error)
	// Consume hands over each unfinished message of a subscription, at least once, until ctx ends or the
	// connection fails. It does not wait for the handlers that are still running then.
	Consume(ctx context.Context, subscription Subscription, handler Handler) error
	// Backlog counts the messages that a subscription has yet to finish.
	Backlog(ctx context.Context, subscription Subscription) (int64, error)
	// Drain offers take each message of a topic, oldest first, that no earlier Drain of that name has offered.
	// It stops at the topic's present end, or at take's first error; that message is offered again next time.
	// A broker whose topics have no such position removes what is taken, and offers the rest again.
	Drain(ctx context.Context, name, topic string, take func(api.Message) (taken bool, err error)) error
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
}

// Handler receives a subscription's messages.
type Handler interface {
	// Subscribed is called once no message published from then on can be missed.
	Subscribed()
	// Handle processes one message, and may be called for several at once. Attempt counts from 1. The message is
	// finished only if done is true; otherwise it comes again after the delay, and a broker that keeps order holds
	// back later ones. The context ends when Consume does, or when the message is reassigned to another consumer.
	Handle(ctx context.Context, message api.Message, attempt int) (done bool, delay time.Duration)
}

// The errors of Publish that callers tell apart.
var (
	ErrTooLarge = errors.New("the message is too large")
	ErrFull     = errors.New("the broker is full")
	// ErrDisconnected means that the caller must connect again.
	ErrDisconnected = errors.New("the connection has ended")
)
