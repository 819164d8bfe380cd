// Package broker is the seam between queue triggers and message brokers. Both of the
// present ones are NATS JetStream: one inside this process, and the user's own.
package broker

import (
	"context"
	"errors"
	"iter"
	"time"

	"fission.local/fission/pkg/server/api"
)

// Broker holds the topics of one namespace, or of one server. A topic comes into being when needed.
type Broker interface {
	// Publish returns once a message is stored.
	Publish(ctx context.Context, topic string, message api.Message) error
	// Read yields what a topic holds, and with follow each later message too. It moves no subscription on.
	Read(ctx context.Context, topic string, follow bool) (iter.Seq2[api.Message, error], error)
	// Subscribe goes on where the subscription last was.
	Subscribe(ctx context.Context, subscription Subscription) (Source, error)
	// Unsubscribe forgets where a subscription was.
	Unsubscribe(ctx context.Context, subscription Subscription) error
	Close()
}

// Subscription is one reader's lasting place in a topic.
type Subscription struct {
	// Name is unique to the reader and the topic.
	Name  string
	Topic string
	api.QueueSettings
}

// Source hands out a subscription's messages, each at least once.
type Source interface {
	// Receive passes on up to limit messages as they come. It may return with fewer, or none.
	// After an error, the caller must open the broker anew.
	Receive(ctx context.Context, limit int, deliver func(Delivery)) error
}

// Delivery is a message that goes to nobody else until one of its methods is called, or the connection ends.
type Delivery interface {
	Message() api.Message
	// Attempt counts the message's deliveries, from 1.
	Attempt() int
	// Finish ends the message's deliveries.
	Finish()
	// Retry asks for the message again, after a delay in which others pass it.
	Retry(delay time.Duration)
}

// The refusals of Publish.
var (
	ErrTooLarge = errors.New("the message is too large")
	ErrFull     = errors.New("the broker is full")
	// ErrDisconnected means that the caller must open the broker anew.
	ErrDisconnected = errors.New("the connection has ended")
)
