package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/trigger"
)

type runner struct{ *Queues }

func (runner) Refuse(obj *api.MessageQueueTrigger) error {
	_, _, err := brokers.For(&obj.Spec)
	return err
}

func (r runner) Run(ctx context.Context, obj *api.MessageQueueTrigger, run *trigger.Run) {
	trigger.Retry(ctx, func() bool {
		// A deleted trigger's subscription may be removed before this run is told to stop. Do not create it again.
		latest := r.host.Cache.Lookup(store.KeyOf(obj))
		if latest == nil || latest.GetUID() != obj.UID || latest.GetGeneration() != obj.Generation {
			return true
		}
		b, err := r.open(ctx, obj)
		if err == nil {
			defer b.Close()
			err = b.Consume(ctx, subscriptionOf(obj), &consumer{obj, run, b, r.builtin.Limits.MessageBytes})
		}
		cause := trigger.Brief(err.Error())
		run.Down("BrokerUnavailable", fmt.Errorf("cannot read from %s: %s", brokerName(obj), cause))
		return false
	})
}

// consumer is a trigger's broker.Handler, for one connection.
type consumer struct {
	obj          *api.MessageQueueTrigger
	run          *trigger.Run
	broker       broker.Broker
	messageBytes int64
}

func (c *consumer) Subscribed() { c.run.Up("reads " + c.obj.Spec.Topic + " from " + brokerName(c.obj)) }

func (c *consumer) Handle(ctx context.Context, message api.Message, attempt int) (done bool, delay time.Duration) {
	answer, err := c.run.Call(ctx, c.callFor(message))
	switch {
	case err == nil:
		err = c.publish(ctx, c.obj.Spec.ResponseTopic, api.Message{Header: portable(answer.Header), Data: answer.Body})
		if errors.Is(err, broker.ErrTooLarge) { // The function has done its work, so it is not called again.
			err = c.giveUp(ctx, message, attempt, err)
		}
	case ctx.Err() != nil: // Our own stopping may be the cause.
	case attempt <= c.obj.Spec.MaxRetries: // The delay doubles from half a second up to a minute.
		return false, min(time.Second/4<<min(attempt, 10), time.Minute)
	default:
		err = c.giveUp(ctx, message, attempt, err)
	}
	return err == nil, 0
}

func (c *consumer) callFor(message api.Message) trigger.Call {
	header := portable(message.Header)
	header.Set("Content-Type", cmp.Or(c.obj.Spec.ContentType, header.Get("Content-Type"), "application/json"))
	header.Set("X-Fission-MQTrigger-Topic", c.obj.Spec.Topic)
	header.Set("X-Fission-MQTrigger-RespTopic", c.obj.Spec.ResponseTopic)
	header.Set("X-Fission-MQTrigger-ErrorTopic", c.obj.Spec.ErrorTopic)
	header.Set("X-Fission-MQTrigger-Sequence", strconv.FormatUint(message.Sequence, 10))
	call := trigger.Call{Header: header, Body: message.Data, Repeatable: true}
	if c.obj.Spec.ResponseTopic != "" {
		call.AnswerBytes = c.messageBytes + 1 // Enough to tell that there is too much.
	}
	return call
}

// giveUp moves a message to the error topic, whole, so that it can be published again.
func (c *consumer) giveUp(ctx context.Context, message api.Message, attempt int, cause error) error {
	note := http.Header{}
	note.Set(api.MessageErrorHeader, trigger.Brief(cause.Error()))
	note.Set("MessageSource", c.obj.Spec.Topic)
	note.Set("RecycleCounter", strconv.Itoa(attempt))
	maps.Copy(message.Header, note)
	err := c.publish(ctx, c.obj.Spec.ErrorTopic, message)
	if errors.Is(err, broker.ErrTooLarge) {
		note.Set(api.MessageErrorHeader,
			fmt.Sprintf("message %d was too large to copy here; %s", message.Sequence, trigger.Brief(cause.Error())))
		err = c.publish(ctx, c.obj.Spec.ErrorTopic, api.Message{Header: note})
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
