package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/trigger"
	"fission.local/fission/pkg/server/internal/trigger/broker"
)

type runner struct{ queues *Queues }

func (runner) Refuse(obj *api.MessageQueueTrigger) error { return obj.Spec.Unsupported() }

func (r runner) Run(ctx context.Context, obj *api.MessageQueueTrigger, run *trigger.Run) {
	trigger.Retry(ctx, func() bool {
		// A subscription goes as soon as its trigger does, which may be before this run is told. It must not be made anew.
		if latest := r.queues.host.Cache.Lookup(store.KeyOf(obj)); latest == nil || latest.GetUID() != obj.UID || latest.GetGeneration() != obj.Generation {
			return true
		}
		down := func(cause error) {
			run.Down("BrokerUnavailable", fmt.Errorf("cannot read from %s: %s", brokerName(obj), trigger.Brief(cause.Error())))
		}
		b, err := r.queues.open(obj)
		if err != nil {
			down(err)
			return false
		}
		defer b.Close()
		c := consumer{spec: &obj.Spec, run: run, broker: b, messageBytes: r.queues.builtin.Limits.MessageBytes}
		defer c.handlers.Wait()
		down(c.consume(ctx, obj))
		return false
	})
}

// consumer serves a trigger over one connection to its broker.
type consumer struct {
	spec         *api.MessageQueueTriggerSpec
	run          *trigger.Run
	broker       broker.Broker
	messageBytes int64
	handlers     sync.WaitGroup
}

// consume asks for no more messages than it can pass on at once, so none waits in memory.
func (c *consumer) consume(ctx context.Context, obj *api.MessageQueueTrigger) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	subscription := subscriptionOf(obj)
	source, err := c.broker.Subscribe(ctx, subscription)
	if err != nil {
		return err
	}
	c.run.Up(fmt.Sprintf("reads %s from %s", c.spec.Topic, brokerName(obj)))
	free, freed := subscription.Parallelism, make(chan struct{}, subscription.Parallelism)
	for err == nil {
		for free == 0 || len(freed) > 0 {
			select {
			case <-freed:
				free++
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		err = source.Receive(ctx, free, func(delivery broker.Delivery) {
			free--
			c.handlers.Go(func() {
				c.handle(ctx, delivery)
				freed <- struct{}{}
			})
		})
	}
	return err
}

func (c *consumer) handle(ctx context.Context, delivery broker.Delivery) {
	message := delivery.Message()
	answer, err := c.run.Call(ctx, c.callFor(message))
	switch {
	case err == nil:
		err = c.publish(ctx, c.spec.ResponseTopic, api.Message{Header: portable(answer.Header), Data: answer.Body})
		if errors.Is(err, broker.ErrTooLarge) { // The function has done its work, so it is not called again.
			err = c.giveUp(ctx, delivery, err)
		}
	case ctx.Err() != nil: // Our own stopping may be the cause.
	case delivery.Attempt() <= c.spec.MaxRetries:
		delivery.Retry(backoff(delivery.Attempt()))
		return
	default:
		err = c.giveUp(ctx, delivery, err)
	}
	if err != nil {
		delivery.Retry(0)
		return
	}
	delivery.Finish()
}

// backoff doubles from half a second up to a minute.
func backoff(attempt int) time.Duration {
	return min(time.Second/4<<min(attempt, 10), time.Minute)
}

func (c *consumer) callFor(message api.Message) trigger.Call {
	header := portable(message.Header)
	header.Set("Content-Type", cmp.Or(c.spec.ContentType, header.Get("Content-Type"), "application/json"))
	header.Set("X-Fission-MQTrigger-Topic", c.spec.Topic)
	header.Set("X-Fission-MQTrigger-RespTopic", c.spec.ResponseTopic)
	header.Set("X-Fission-MQTrigger-ErrorTopic", c.spec.ErrorTopic)
	header.Set("X-Fission-MQTrigger-Sequence", strconv.FormatUint(message.Sequence, 10))
	call := trigger.Call{Header: header, Body: message.Data, Repeatable: true}
	if c.spec.ResponseTopic != "" {
		call.AnswerBytes = c.messageBytes + 1 // Enough to tell that there is too much.
	}
	return call
}

// giveUp moves a message to the error topic, whole, so that it can be published again.
func (c *consumer) giveUp(ctx context.Context, delivery broker.Delivery, cause error) error {
	note := http.Header{}
	note.Set(api.MessageErrorHeader, trigger.Brief(cause.Error()))
	note.Set("MessageSource", c.spec.Topic)
	note.Set("RecycleCounter", strconv.Itoa(delivery.Attempt()))
	message := delivery.Message()
	maps.Copy(message.Header, note)
	err := c.publish(ctx, c.spec.ErrorTopic, message)
	if errors.Is(err, broker.ErrTooLarge) {
		note.Set(api.MessageErrorHeader, fmt.Sprintf("message %d was too large to copy here; %s", message.Sequence, note.Get(api.MessageErrorHeader)))
		err = c.publish(ctx, c.spec.ErrorTopic, api.Message{Header: note})
	}
	if errors.Is(err, broker.ErrTooLarge) {
		return nil // It never will fit, and the status has the error.
	}
	return err
}

// publish does nothing without a topic. It waits for one that is full, which slows the trigger down.
func (c *consumer) publish(ctx context.Context, topic string, message api.Message) (err error) {
	if topic == "" {
		return nil
	}
	trigger.Retry(ctx, func() bool {
		if int64(len(message.Data)) > c.messageBytes {
			err = fmt.Errorf("%w: the limit is %d bytes", broker.ErrTooLarge, c.messageBytes)
		} else {
			err = c.broker.Publish(context.WithoutCancel(ctx), topic, message)
		}
		if err != nil {
			err = fmt.Errorf("cannot publish to %s: %w", topic, err)
			c.run.Failed(err)
		}
		return err == nil || errors.Is(err, broker.ErrTooLarge) || errors.Is(err, broker.ErrDisconnected)
	})
	return err
}
