package queue

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

// Handle is the one place that decides, for every broker, that a message may be acknowledged:
// when it has succeeded, or when a whole copy of it is kept elsewhere.
func (c *consumer) Handle(ctx context.Context, delivery broker.Delivery) broker.Outcome {
	if doneBefore(c.obj, delivery.Message) {
		return broker.Outcome{Done: true}
	}
	spec := &c.obj.Spec
	paced := spec.RetryFor != "" && delivery.Attempt == 1 && !delivery.Last
	if paced && !c.pace.admit(ctx) {
		return broker.Outcome{}
	}
	version, call := c.pace.version(), callFor(c.obj, delivery.Message)
	answer, err := c.call(ctx, call, delivery.Last)
	if err == nil {
		c.pace.reset()
		err = c.respond(ctx, call, answer)
		if broker.Refused(err) { // The function has done its work, so it is not called again.
			return c.giveUp(ctx, version, failure{delivery, answer.Cause, err})
		}
		return broker.Outcome{Done: err == nil}
	}
	// Our own stopping may be the cause of a failure.
	if errors.Is(ctx.Err(), context.Canceled) || errors.Is(err, trigger.ErrNotDelivered) && !delivery.Last {
		return broker.Outcome{}
	}
	if paced {
		c.pace.fail()
	}
	if delay, again := nextTry(spec, delivery.Attempt, answer); again && !delivery.Last {
		return broker.Outcome{Delay: delay, Sooner: version}
	}
	return c.giveUp(ctx, version, failure{delivery, answer.Cause, err})
}

// nextTry says whether another attempt follows one that has failed, and when.
func nextTry(spec *api.MessageQueueTriggerSpec, attempt int, answer trigger.Answer) (delay time.Duration, again bool) {
	if spec.RetryFor == "" { // As in Fission, any failure counts. The delay doubles from half a second.
		return min(time.Second/4<<min(attempt, 10), time.Minute), attempt < spec.Attempts()
	}
	return trigger.Backoff(attempt), attempt < spec.Attempts() && answer.Retryable()
}

// call waits for a function that cannot be reached, unless once is set.
func (c *consumer) call(ctx context.Context, call trigger.Call, once bool) (trigger.Answer, error) {
	if c.obj.Spec.ResponseTopic != "" {
		call.AnswerBytes = c.builtin.Limits.MessageBytes + 1 // Enough to tell that there is too much.
	}
	if once {
		ended, end := context.WithCancel(ctx)
		end()
		return c.run.Call(ended, call)
	}
	return c.run.Call(ctx, call)
}

func (c *consumer) respond(ctx context.Context, call trigger.Call, answer trigger.Answer) error {
	topic := c.obj.Spec.ResponseTopic
	if topic == "" {
		return nil
	}
	return c.persist(ctx, func(ctx context.Context) error {
		if err := c.publishWithinLimit(ctx, c.broker, topic, responseTo(call, answer)); err != nil {
			return fmt.Errorf("cannot publish to %s: %w", topic, err)
		}
		return nil
	})
}

// failure is a message that has had its last attempt.
type failure struct {
	broker.Delivery
	call  trigger.Cause
	cause error
}

// giveUp waits until a copy of a message is kept. If the function is mended meanwhile, it gets the message again.
func (c *consumer) giveUp(ctx, version context.Context, failed failure) broker.Outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(version, cancel)()
	err := c.persist(ctx, func(ctx context.Context) error {
		if c.obj.Spec.ErrorTopic != "" {
			err := c.moveToErrorTopic(ctx, failed)
			if !broker.Refused(err) {
				return err
			}
			return c.keep(failure{failed.Delivery, failed.call, fmt.Errorf("%w; %w", failed.cause, err)})
		}
		if failed.DeadLetters {
			return nil
		}
		return c.keep(failed)
	})
	if err != nil {
		return broker.Outcome{}
	}
	c.run.UpdateStatus(func(status *api.TriggerStatus) { status.Failures++ })
	return broker.Outcome{Done: true, Rejected: c.obj.Spec.ErrorTopic == ""}
}

// keep stores a message as a failed call.
func (c *consumer) keep(failed failure) error {
	message := failed.Message
	message.Header = failed.call.AddTo(portable(message.Header), api.MessageRequestHeader)
	if err := c.calls.Keep(c.obj, callFor(c.obj, message), failed.Attempt, failed.cause); err != nil {
		return fmt.Errorf("cannot keep a failed message: %w", err)
	}
	return nil
}

func (c *consumer) moveToErrorTopic(ctx context.Context, failed failure) (err error) {
	errorHeader := failed.call.AddTo(http.Header{ // These lead to the call that failed.
		api.MessageErrorHeader:   {trigger.Brief(failed.cause.Error())},
		api.MessageTriggerHeader: {c.obj.Namespace + "/" + c.obj.Name},
		sourceHeader:             {c.obj.Spec.Topic},
		attemptsHeader:           {strconv.Itoa(failed.Attempt)},
	}, api.MessageRequestHeader)
	if portable(failed.Header).Get("Traceparent") != "" { // The call was part of that same trace.
		errorHeader.Del("Traceparent")
	}
	if !c.replaySubscribed.Load() { // From then on, the broker keeps the topic's messages for a replay.
		err = c.broker.Subscribe(ctx, c.replayOf(c.obj))
	}
	if err == nil {
		err = c.broker.Forward(ctx, c.obj.Spec.ErrorTopic, failed.Delivery, errorHeader)
	}
	c.replaySubscribed.Store(err == nil)
	if err != nil {
		return fmt.Errorf("cannot publish to %s: %w", c.obj.Spec.ErrorTopic, err)
	}
	return nil
}

// persist repeats a write until it succeeds, cannot succeed, or ctx ends, and says so in the status meanwhile.
// The message keeps its place among those that are handled at once, which stops the trigger.
func (c *consumer) persist(ctx context.Context, write func(context.Context) error) (err error) {
	release := func() {}
	defer func() { release() }()
	retry.Until(ctx, retry.Patient, func() bool {
		if err = write(context.WithoutCancel(ctx)); err == nil {
			return true
		}
		c.run.Failed(err)
		if broker.Refused(err) || errors.Is(err, broker.ErrDisconnected) {
			return true
		}
		earlier := release // Released after the next hold, so that the status does not flicker.
		release = c.health.hold(err)
		earlier()
		return false
	})
	return err
}
