package rabbitmq

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
)

const (
	// longestHold is well within the server's default consumer_timeout of 30 minutes, at which it closes the channel.
	longestHold = 20 * time.Minute
	// deliveryCountHeader is how often a quorum queue has had a message back. Past a limit that AMQP cannot
	// ask for, by default 20, the queue deletes the message.
	deliveryCountHeader = "x-delivery-count"
	// attemptHeader is on a renewed message, and has the number of its next attempt.
	attemptHeader = "x-fission-attempt"
)

// holder keeps each delivery of a subscription unacknowledged while the handler tries it.
type holder struct {
	*connection
	subscription broker.Subscription
	settings     consumerSettings
	handler      broker.Handler
}

// deliver need not check what it tells the server, which puts back what a channel holds when it closes.
func (h *holder) deliver(ctx context.Context, delivery *amqp.Delivery) {
	h.handling.Add(1)
	defer h.handling.Add(-1)
	queue, attempt := h.subscription.Spec.Topic, max(number(delivery.Headers[attemptHeader]), 1)
	if delivery.Redelivered {
		attempt = max(attempt, h.subscription.Attempts.Recall(fingerprint(delivery)))
	}
	// One return is what a restart or a long outage costs, and keeps the queue's order.
	worn := number(delivery.Headers[deliveryCountHeader]) > 1
	if worn && h.renew(ctx, queue, delivery, attempt) == nil {
		return
	}
	held, cancel := context.WithTimeout(ctx, h.hold)
	defer cancel()
	outcome, next := broker.Finish(held, attempt, func(attempt int) broker.Outcome {
		return h.handler.Handle(held, broker.Delivery{
			Message: decode(delivery), Attempt: attempt, Last: worn, DeadLetters: h.settings.deadLetter, Native: delivery,
		})
	})
	switch {
	// Some dead-letter exchanges lead back to the queue. A copy would be kept of each round, for ever.
	case outcome.Rejected && (h.settings.deadLetter || !rejectedBefore(delivery, queue)):
		_ = delivery.Reject(false)
	case outcome.Done:
		_ = delivery.Ack(false)
	default:
		h.subscription.Attempts.Remember(fingerprint(delivery), next)
		if ctx.Err() == nil {
			_ = delivery.Nack(false, true)
		}
	}
}

// renew puts a copy at the end of the queue in place of a delivery, which resets the count of its deliveries.
func (c *connection) renew(ctx context.Context, queue string, delivery *amqp.Delivery, attempt int) error {
	publishing := copyOf(delivery)
	if attempt > 1 {
		publishing.Headers[attemptHeader] = int64(attempt)
	}
	if err := c.send(context.WithoutCancel(ctx), queue, publishing); err != nil {
		return err
	}
	return delivery.Ack(false)
}

// number reads a header of any of AMQP's integer types. Anything else is 0.
func number(value any) int {
	if value == nil {
		return 0
	}
	parsed, _ := strconv.Atoi(text(value))
	return parsed
}

// fingerprint stands in for an identifier, which a message need not have.
func fingerprint(delivery *amqp.Delivery) string {
	hash := sha256.New()
	_, _ = fmt.Fprintf(hash, "%q %q %d ", delivery.MessageId, delivery.CorrelationId, delivery.Timestamp.Unix())
	hash.Write(delivery.Body)
	return string(hash.Sum(nil))
}

func rejectedBefore(delivery *amqp.Delivery, queue string) bool {
	deaths, _ := delivery.Headers["x-death"].([]any)
	return slices.ContainsFunc(deaths, func(entry any) bool {
		death, _ := entry.(amqp.Table)
		return death["queue"] == queue && death["reason"] == "rejected"
	})
}
