package queue

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/trigger"
	"fission.local/fission/pkg/server/internal/web"
)

type runner struct{ *Queues }

func (r runner) Refuse(obj *api.MessageQueueTrigger) error {
	_, _, err := r.brokers.For(&obj.Spec)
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
			err = (&consumer{r.Queues, obj, run, b}).consume(ctx)
		}
		cause := trigger.Brief(err.Error())
		run.Down("BrokerUnavailable", fmt.Errorf("cannot read from %s: %s", r.brokerName(obj), cause))
		return false
	})
}

// consumer is a trigger's broker.Handler, for one connection.
type consumer struct {
	*Queues
	obj    *api.MessageQueueTrigger
	run    *trigger.Run
	broker broker.Broker
}

func (c *consumer) consume(ctx context.Context) error {
	counting, stop := context.WithCancel(ctx)
	defer stop()
	go c.countBacklog(counting)
	return c.broker.Consume(ctx, subscriptionOf(c.obj), c)
}

// countBacklog keeps the last figure while the broker cannot tell.
func (c *consumer) countBacklog(ctx context.Context) {
	for ticks := time.Tick(2 * time.Second); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		if backlog, err := c.broker.Backlog(ctx, subscriptionOf(c.obj)); err == nil {
			c.run.Note(func(status *api.TriggerStatus) { status.Backlog = backlog })
		}
	}
}

func (c *consumer) Subscribed() {
	c.run.Up("reads " + c.obj.Spec.Topic + " from " + c.brokerName(c.obj))
}

func (c *consumer) Handle(ctx context.Context, message api.Message, attempt int) (done bool, delay time.Duration) {
	call := callFor(c.obj, message)
	if c.obj.Spec.ResponseTopic != "" {
		call.AnswerBytes = c.builtin.Limits.MessageBytes + 1 // Enough to tell that there is too much.
	}
	answer, err := c.run.Call(ctx, call)
	if err != nil { // On an error topic, the message then leads to the call that failed.
		answer.Cause.AddTo(message.Header, api.MessageRequestHeader)
	}
	switch {
	case err == nil && c.obj.Spec.ResponseTopic != "":
		err = c.publish(ctx, c.obj.Spec.ResponseTopic, responseTo(call, answer))
		if errors.Is(err, broker.ErrTooLarge) { // The function has done its work, so it is not called again.
			err = c.giveUp(ctx, message, attempt, err)
		}
	case err == nil, ctx.Err() != nil: // Our own stopping may be the cause of a failure.
	case attempt <= c.obj.Spec.MaxRetries: // The delay doubles from half a second up to a minute.
		return false, min(time.Second/4<<min(attempt, 10), time.Minute)
	default:
		err = c.giveUp(ctx, message, attempt, err)
	}
	return err == nil, 0
}

func (c *consumer) giveUp(ctx context.Context, message api.Message, attempt int, cause error) (err error) {
	if c.obj.Spec.ErrorTopic != "" {
		err = c.moveToErrorTopic(ctx, message, attempt, cause)
	} else {
		err = c.keep(ctx, message, attempt, cause)
	}
	if err == nil {
		c.run.Note(func(status *api.TriggerStatus) { status.Failures++ })
	}
	return err
}

// keep stores a message as a failed call. It skips one for which no room can be made, and waits for a disk that fails.
func (c *consumer) keep(ctx context.Context, message api.Message, attempt int, cause error) (err error) {
	trigger.Retry(ctx, func() bool {
		if err = c.calls.Keep(c.obj, callFor(c.obj, message), attempt, cause); err != nil {
			c.run.Failed(fmt.Errorf("cannot keep a failed message: %w", err))
			if web.StatusOf(err).Code < http.StatusInternalServerError {
				err = nil
			}
		}
		return err == nil
	})
	return err
}

// moveToErrorTopic keeps a message whole, so that it can be replayed.
func (c *consumer) moveToErrorTopic(ctx context.Context, message api.Message, attempt int, cause error) error {
	note := http.Header{}
	note.Set(api.MessageErrorHeader, trigger.Brief(cause.Error()))
	note.Set(api.MessageTriggerHeader, c.obj.Namespace+"/"+c.obj.Name)
	note.Set(sourceHeader, c.obj.Spec.Topic)
	note.Set(attemptsHeader, strconv.Itoa(attempt))
	maps.Copy(message.Header, note)
	err := c.publish(ctx, c.obj.Spec.ErrorTopic, message)
	if errors.Is(err, broker.ErrTooLarge) {
		note.Set(omittedHeader, "true")
		note.Set(api.MessageErrorHeader,
			fmt.Sprintf("message %d was too large to copy here; %s", message.Sequence, trigger.Brief(cause.Error())))
		err = c.publish(ctx, c.obj.Spec.ErrorTopic, api.Message{Header: note})
	}
	if errors.Is(err, broker.ErrTooLarge) {
		return nil // It never will fit, and the status has the error.
	}
	return err
}

// publish waits for a topic that is full, which slows the trigger down.
func (c *consumer) publish(ctx context.Context, topic string, message api.Message) (err error) {
	trigger.Retry(ctx, func() bool {
		err = c.publishWithinLimit(context.WithoutCancel(ctx), c.broker, topic, message)
		if err != nil {
			err = fmt.Errorf("cannot publish to %s: %w", topic, err)
			c.run.Failed(err)
		}
		return err == nil || errors.Is(err, broker.ErrTooLarge) || errors.Is(err, broker.ErrDisconnected)
	})
	return err
}
