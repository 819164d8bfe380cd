package rabbitmq

import (
	"context"
	"errors"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// Consume has a connection of its own. The server stops reading from one that publishes while it is
// short of memory, and acknowledgements are what would free that memory.
func (c *connection) Consume(ctx context.Context, subscription broker.Subscription, handler broker.Handler) error {
	settings, err := readConsumerSettings(broker.NewSettings(subscription.Spec.Metadata, c.secret))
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
	if err := channel.Qos(settings.parallelism, 0, false); err != nil {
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
	holder := &holder{c, subscription, settings, handler}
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
			handlers.Go(func() { holder.deliver(ctx, &delivery) })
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

func (c *connection) Backlog(_ context.Context, subscription broker.Subscription) (int64, error) {
	queue, err := c.inspect(subscription.Spec.Topic)
	return int64(queue.Messages) + c.handling.Load(), err
}

// Unsubscribe has nothing to delete: the queue itself is the progress, and it is the user's.
func (*connection) Unsubscribe(context.Context, broker.Subscription) error { return nil }

// Subscribe makes the queue, as the server drops what is sent to a missing one.
func (c *connection) Subscribe(_ context.Context, subscription broker.Subscription) error {
	_, err := c.ensure(subscription.Spec.Topic)
	return err
}

func (*connection) Position(context.Context, broker.Subscription) (api.QueuePosition, error) {
	return api.QueuePosition{}, nil
}
