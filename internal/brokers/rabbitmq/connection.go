package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// connection uses a channel for one thing at a time, since the server closes a channel at any error.
type connection struct {
	open   func() (*amqp.Connection, error)
	secret map[string][]byte
	conn   *amqp.Connection
	idle   chan *publisher
	hold   time.Duration // How long a consumer keeps a message before it hands it back.

	consumers sync.WaitGroup
	handling  atomic.Int64
}

type publisher struct {
	*amqp.Channel
	returned chan amqp.Return
	closed   chan *amqp.Error
}

func (c *connection) Close() {
	c.consumers.Wait()
	disconnect(c.conn)
}

func disconnect(conn *amqp.Connection) { _ = conn.CloseDeadline(time.Now().Add(5 * time.Second)) }

func (c *connection) onChannel(use func(*amqp.Channel) error) error {
	channel, err := c.conn.Channel()
	if err != nil {
		return err
	}
	defer channel.Close()
	return use(channel)
}

func (c *connection) inspect(name string) (queue amqp.Queue, err error) {
	err = c.onChannel(func(channel *amqp.Channel) error {
		queue, err = channel.QueueDeclarePassive(name, true, false, false, false, nil)
		return err
	})
	return queue, err
}

func missing(err error) bool {
	refusal, ok := errors.AsType[*amqp.Error](err)
	return ok && refusal.Code == amqp.NotFound
}

// ensure looks first, since declaring a queue that exists with other settings is an error.
func (c *connection) ensure(name string) (queue amqp.Queue, err error) {
	if queue, err = c.inspect(name); missing(err) {
		err = c.onChannel(func(channel *amqp.Channel) error {
			queue, err = channel.QueueDeclare(name, true, false, false, false, nil)
			return err
		})
	}
	return queue, err
}

var errNoQueue = errors.New("the queue does not exist")

func (c *connection) Publish(ctx context.Context, topic string, message api.Message) error {
	return c.send(ctx, topic, encode(message))
}

// Forward leaves out the message's expiration, as the copy is to be kept.
func (c *connection) Forward(ctx context.Context, topic string, delivery broker.Delivery, notes http.Header) error {
	publishing := copyOf(delivery.Native.(*amqp.Delivery))
	publishing.Expiration, publishing.DeliveryMode = "", amqp.Persistent
	maps.DeleteFunc(publishing.Headers, func(name string, _ any) bool { return broker.Replaces(notes, name) })
	maps.Copy(publishing.Headers, encode(api.Message{Header: notes}).Headers)
	return c.send(ctx, topic, publishing)
}

func (c *connection) send(ctx context.Context, topic string, publishing amqp.Publishing) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	// All headers go in one frame, and the server ends the whole connection at one that is too large.
	if limit := c.conn.Config.FrameSize - 2048; limit > 0 && encodedSize(publishing.Headers) > limit {
		return fmt.Errorf("%w: its headers exceed the server's frame of %d bytes", broker.ErrTooLarge, limit)
	}
	err := c.publish(ctx, topic, publishing)
	if errors.Is(err, errNoQueue) {
		if _, err = c.ensure(topic); err == nil {
			err = c.publish(ctx, topic, publishing)
		}
	}
	if err != nil && c.conn.IsClosed() {
		return errors.Join(broker.ErrDisconnected, err)
	}
	return err
}

func (c *connection) publish(ctx context.Context, queue string, publishing amqp.Publishing) error {
	p, err := c.publisher()
	if err != nil {
		return err
	}
	confirmation, err := p.PublishWithDeferredConfirmWithContext(ctx, "", queue, true, false, publishing)
	stored := false
	if err == nil {
		stored, err = confirmation.WaitContext(ctx)
	}
	if err != nil {
		go p.Close() // A server that is short of memory or disk answers nothing.
		return fmt.Errorf("the server did not confirm the message: %w", err)
	}
	if p.IsClosed() {
		refusal := <-p.closed
		if refusal != nil && refusal.Code == amqp.PreconditionFailed && strings.Contains(refusal.Reason, "size") {
			return fmt.Errorf("%w: %s", broker.ErrTooLarge, refusal.Reason)
		}
		return fmt.Errorf("the server closed the channel: %v", refusal) //nolint:errorlint // It may be nil.
	}
	defer c.reuse(p)
	switch {
	case len(p.returned) > 0: // A return comes before the confirmation.
		<-p.returned
		return errNoQueue
	case !stored:
		return fmt.Errorf("%w: queue %q refused the message", broker.ErrFull, queue)
	}
	return nil
}

func (c *connection) publisher() (*publisher, error) {
	select {
	case p := <-c.idle:
		return p, nil
	default:
	}
	channel, err := c.conn.Channel()
	if err != nil {
		return nil, err
	}
	return &publisher{
		channel, channel.NotifyReturn(make(chan amqp.Return, 1)), channel.NotifyClose(make(chan *amqp.Error, 1)),
	}, channel.Confirm(false)
}

func (c *connection) reuse(p *publisher) {
	select {
	case c.idle <- p:
	default:
		_ = p.Close()
	}
}
