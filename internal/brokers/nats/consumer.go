package nats

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// Consume asks for no more messages than it may handle at once, so none waits in memory.
func (j *jetStream) Consume(ctx context.Context, subscription broker.Subscription, handler broker.Handler) error {
	ctx, cancel := during(ctx, j.alive)
	defer cancel()
	consumer, err := j.consumer(ctx, subscription)
	if err != nil {
		return err
	}
	handler.Subscribed()
	info := consumer.CachedInfo()
	free := subscription.Spec.QueueSettings().Parallelism
	for freed := make(chan struct{}, free); ; {
		for ; free == 0 || len(freed) > 0; free++ {
			select {
			case <-freed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		batch, err := consumer.Fetch(free, jetstream.FetchContext(ctx))
		if err != nil {
			return err
		}
		for msg := range batch.Messages() {
			free--
			j.handlers.Go(func() {
				j.deliver(ctx, msg, info, handler)
				freed <- struct{}{}
			})
		}
		if err := cmp.Or(context.Cause(ctx), batch.Error()); err != nil {
			return err
		}
	}
}

// deliver ignores a failure to tell the server the result, since the message then comes again.
func (j *jetStream) deliver(
	ctx context.Context, msg jetstream.Msg, consumer *jetstream.ConsumerInfo, handler broker.Handler,
) {
	message, attempt, err := decode(msg)
	if err != nil {
		return
	}
	stopExtending := extendDeadline(msg, consumer.Config.AckWait)
	outcome := handler.Handle(ctx, broker.Delivery{Message: message, Attempt: attempt})
	stopExtending()
	if !outcome.Done {
		j.putOff(msg, outcome)
		return
	}
	j.receipts.add(consumer, message.Sequence)
	// Waiting for the server's confirmation means that a graceful stop repeats no message.
	confirming, cancel := context.WithTimeout(j.alive, 5*time.Second)
	defer cancel()
	_ = msg.DoubleAck(confirming)
}

// putOff has the server deliver a message again after the delay. A second refusal, with none, makes it due at once.
func (j *jetStream) putOff(msg jetstream.Msg, outcome broker.Outcome) {
	_ = msg.NakWithDelay(outcome.Delay)
	// Sent once the message has come again, that refusal would have it run twice at once.
	const margin = time.Second
	if outcome.Sooner == nil || outcome.Delay <= margin {
		return
	}
	reply := msg.Reply()
	stop := context.AfterFunc(outcome.Sooner, func() { _ = j.js.Conn().Publish(reply, server.AckNak) })
	time.AfterFunc(outcome.Delay-margin, func() { stop() })
}

// extendDeadline keeps the server from delivering a message again while a slow function works on it.
func extendDeadline(msg jetstream.Msg, ackWait time.Duration) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for ticks := time.Tick(max(ackWait/4, time.Millisecond)); ; {
			select {
			case <-ticks:
				_ = msg.InProgress()
			case <-stopped:
				return
			}
		}
	}()
	return func() { stopped <- struct{}{} }
}

func (j *jetStream) Backlog(ctx context.Context, subscription broker.Subscription) (int64, error) {
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err != nil {
		return 0, err
	}
	consumer, _, err := lookUp(ctx, stream, subscription)
	if err != nil {
		return 0, err
	}
	j.receipts.prune(consumer.CachedInfo())
	return unfinished(consumer.CachedInfo()), nil
}

func (j *jetStream) Drain(ctx context.Context, replay broker.Subscription, take func(api.Message) (bool, error)) error {
	consumer, err := j.consumer(ctx, replay)
	if err != nil {
		return err
	}
	// The server's count of undelivered messages lags behind its publishers, so this goes by sequences.
	last, err := j.lastSequence(ctx, replay)
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	for again, next := info.NumAckPending, nextUndelivered(info); again > 0 || next <= last; {
		msg, err := consumer.Next()
		if err != nil {
			return err
		}
		metadata, err := msg.Metadata()
		if err != nil {
			return err
		}
		if metadata.Sequence.Stream < next {
			again--
		}
		next = max(next, metadata.Sequence.Stream+1)
		message, _, err := decode(msg)
		if err == nil {
			_, err = take(message)
		}
		if err != nil {
			return errors.Join(err, msg.Nak())
		}
		if err := msg.DoubleAck(ctx); err != nil {
			return err
		}
	}
	return nil
}
