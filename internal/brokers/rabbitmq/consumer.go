package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// Consume has a connection of its own. The server stops reading from one that publishes while it is
// short of memory, and acknowledgements are what would free that memory.
func (c *connection) Consume(ctx context.Context, subscription broker.Subscription, handler broker.Handler) error {
	parallelism, err := broker.NewSettings(subscription.Spec.Metadata, c.secret).Parallelism(defaultParallelism)
	if err == nil {
		_, err = c.ensure(subscription.Spec.Topic)
	}
	if err != nil {
		return err
	}
	conn, err := c.open()
	if err != nil {
		return err
	}
	channel, err := conn.Channel()
	if err != nil {
		disconnect(conn)
		return err
	}
	var handlers sync.WaitGroup
	defer c.consumers.Go(func() {
		handlers.Wait()
		defer time.AfterFunc(5*time.Second, func() { disconnect(conn) }).Stop()
		_ = channel.Close() // The server answers once it has passed on the acknowledgements.
		disconnect(conn)
	})
	if err := channel.Qos(parallelism, 0, false); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	closed, publishingClosed := channel.NotifyClose(make(chan *amqp.Error, 1)), c.conn.NotifyClose(make(chan *amqp.Error,
		1))
	// ConsumeWithContext would cancel from another goroutine, which can hang a Close at the same moment.
	deliveries, err := channel.Consume(subscription.Spec.Topic, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	handler.Subscribed()
	for {
		select {
		case delivery, open := <-deliveries:
			switch {
			case ctx.Err() != nil:
				return context.Cause(ctx)
			case !open && channel.IsClosed():
				return disconnected(<-closed)
			case !open:
				return errors.New("the server has ended the subscription, as it does when a queue is deleted")
			}
			handlers.Go(func() { c.deliver(ctx, delivery, handler) })
		case cause := <-publishingClosed:
			return disconnected(cause)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func disconnected(cause *amqp.Error) error {
	if cause == nil {
		return broker.ErrDisconnected
	}
	return errors.Join(broker.ErrDisconnected, cause)
}

// deliver need not hand back an unfinished message, or check its acknowledgement: the server
// puts back what a channel holds when it closes.
func (c *connection) deliver(ctx context.Context, delivery amqp.Delivery, handler broker.Handler) {
	c.handling.Add(1)
	defer c.handling.Add(-1)
	handle := func(attempt int) (bool, time.Duration) { return handler.Handle(ctx, decode(delivery), attempt) }
	if broker.Finish(ctx, handle) {
		_ = delivery.Ack(false)
	}
}

func (c *connection) Backlog(_ context.Context, subscription broker.Subscription) (int64, error) {
	queue, err := c.inspect(subscription.Spec.Topic)
	return int64(queue.Messages) + c.handling.Load(), err
}

// Unsubscribe has nothing to delete: the queue itself is the progress, and it is the user's.
func (*connection) Unsubscribe(context.Context, broker.Subscription) error { return nil }

// borrow yields a queue's messages, and puts back all that have not been acknowledged when it ends.
func (c *connection) borrow(ctx context.Context, queue amqp.Queue, follow bool) iter.Seq2[amqp.Delivery, error] {
	return func(yield func(amqp.Delivery, error) bool) {
		err := c.onChannel(func(channel *amqp.Channel) error {
			for left := queue.Messages; left > 0 || follow; left-- {
				delivery, found, err := channel.Get(queue.Name, false)
				switch {
				case err != nil || ctx.Err() != nil:
					return errors.Join(err, ctx.Err())
				case found && !yield(delivery, nil), !found && !follow:
					return nil
				case !found:
					time.Sleep(100 * time.Millisecond)
				}
			}
			return nil
		})
		if err != nil {
			yield(amqp.Delivery{}, err)
		}
	}
}

// Read holds the messages until it ends, since AMQP has no way to look at one without taking it.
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
		for delivery, err := range c.borrow(ctx, queue, follow) {
			if !yield(decode(delivery), err) {
				return
			}
		}
	}, nil
}

func (c *connection) Drain(ctx context.Context, _, topic string, take func(api.Message) (bool, error)) error {
	queue, err := c.inspect(topic)
	if err != nil && !missing(err) {
		return err
	}
	for delivery, err := range c.borrow(ctx, queue, false) {
		taken := false
		if err == nil {
			taken, err = take(decode(delivery))
		}
		if taken && err == nil {
			err = delivery.Ack(false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
