package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// borrow offers a queue's messages, since AMQP has no way to look at one without taking it. When it ends,
// it puts back those that were not taken.
func (c *connection) borrow(
	ctx context.Context, queue amqp.Queue, follow bool, take func(api.Message) (bool, error),
) error {
	return c.onChannel(func(channel *amqp.Channel) (err error) {
		// A quorum queue counts each return against its delivery limit. So a message that has been
		// returned before is renewed instead, and to keep their order, so are those behind it.
		var worn []*amqp.Delivery
		defer func() {
			if !channel.IsClosed() { // Or else the server has put them back already.
				err = errors.Join(err, c.renewAll(ctx, queue.Name, worn))
			}
		}()
		for left := queue.Messages; left > 0 || follow; left-- {
			delivery, found, err := channel.Get(queue.Name, false)
			if err != nil || !found && !follow {
				return err
			}
			taken := false
			if found {
				taken, err = take(decode(&delivery))
			} else {
				time.Sleep(100 * time.Millisecond)
			}
			if taken && err == nil {
				err = delivery.Ack(false)
			} else if found && (len(worn) > 0 || number(delivery.Headers[deliveryCountHeader]) > 0) {
				worn = append(worn, &delivery)
			}
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			// These are in memory, so they do not wait for the end of a long queue.
			if !follow && len(worn) >= renewAtOnce {
				if err := c.renewAll(ctx, queue.Name, worn[:len(worn)-1]); err != nil {
					worn = nil
					return err
				}
				worn = worn[len(worn)-1:]
			}
		}
		return nil
	})
}

const renewAtOnce = 256

func (c *connection) renewAll(ctx context.Context, queue string, deliveries []*amqp.Delivery) error {
	for _, delivery := range deliveries {
		if err := c.renew(ctx, queue, delivery, number(delivery.Headers[attemptHeader])); err != nil {
			return fmt.Errorf("this has counted against the delivery limit of queue %q, which took no copy: %w", queue, err)
		}
	}
	return nil
}

func (c *connection) Read(ctx context.Context, topic string, follow bool) (iter.Seq2[api.Message, error], error) {
	queue, err := c.inspect(topic)
	if missing(err) && follow {
		queue, err = c.ensure(topic)
	}
	if err != nil && (follow || !missing(err)) {
		return nil, err
	}
	if follow && queue.Consumers > 0 {
		return nil, fmt.Errorf("following queue %q would keep its messages from its consumers; read it without -f", topic)
	}
	return func(yield func(api.Message, error) bool) {
		enough := errors.New("the reader wants no more")
		err := c.borrow(ctx, queue, follow, func(message api.Message) (bool, error) {
			if !yield(message, nil) {
				return false, enough
			}
			return false, nil
		})
		if err != nil && !errors.Is(err, enough) {
			yield(api.Message{}, err)
		}
	}, nil
}

func (c *connection) Drain(
	ctx context.Context, replay broker.Subscription, take func(api.Message) (bool, error),
) error {
	queue, err := c.inspect(replay.Spec.Topic)
	if err != nil && !missing(err) {
		return err
	}
	return c.borrow(ctx, queue, false, take)
}
