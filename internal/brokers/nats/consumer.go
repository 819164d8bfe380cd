package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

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
	ackWait := consumer.CachedInfo().Config.AckWait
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
				j.deliver(ctx, msg, ackWait, handler)
				freed <- struct{}{}
			})
		}
		if err := cmp.Or(context.Cause(ctx), batch.Error()); err != nil {
			return err
		}
	}
}

// deliver ignores a failure to tell the server the result, since the message then comes again.
func (j *jetStream) deliver(ctx context.Context, msg jetstream.Msg, ackWait time.Duration, handler broker.Handler) {
	message, attempt, err := decode(msg)
	if err != nil {
		return
	}
	stopExtending := extendDeadline(msg, ackWait)
	done, delay := handler.Handle(ctx, message, attempt)
	stopExtending()
	if !done {
		_ = msg.NakWithDelay(delay)
		return
	}
	// Waiting for the server's confirmation means that a graceful stop repeats no message.
	confirming, cancel := context.WithTimeout(j.alive, 5*time.Second)
	defer cancel()
	_ = msg.DoubleAck(confirming)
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

// consumer returns a subscription's durable consumer, which it creates if there is none.
func (j *jetStream) consumer(ctx context.Context, subscription broker.Subscription) (jetstream.Consumer, error) {
	stream, err := j.streamOf(ctx, subscription, j.ensure)
	if err != nil {
		return nil, err
	}
	settings := subscription.Spec.QueueSettings()
	name := cmp.Or(settings.Consumer, subscription.Name)
	consumer, err := stream.Consumer(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		config := jetstream.ConsumerConfig{
			Durable: name, FilterSubject: j.prefix + subscription.Spec.Topic,
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: settings.AckWait,
			// Messages that wait for a retry count as pending, so any limit would let them block the rest.
			MaxAckPending: -1,
		}
		if settings.OnlyNew {
			config.DeliverPolicy = jetstream.DeliverNewPolicy
		}
		consumer, err = stream.CreateConsumer(ctx, config)
	case err == nil && settings.Consumer == "": // One that the user has named keeps its own settings.
		config := consumer.CachedInfo().Config
		config.AckWait = settings.AckWait
		consumer, err = stream.UpdateConsumer(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %q: %w", name, err)
	}
	if consumer.CachedInfo().Config.AckPolicy != jetstream.AckExplicitPolicy {
		return nil, fmt.Errorf("consumer %q must have the acknowledgement policy explicit, or messages would be lost", name)
	}
	return consumer, nil
}

func (j *jetStream) streamOf(ctx context.Context, s broker.Subscription, find streamFinder) (jetstream.Stream, error) {
	name := s.Spec.QueueSettings().Stream
	if name == "" {
		return find(ctx, j.prefix+s.Spec.Topic)
	}
	stream, err := j.js.Stream(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("stream %q: %w", name, err)
	}
	return stream, nil
}

func (j *jetStream) Backlog(ctx context.Context, subscription broker.Subscription) (int64, error) {
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err != nil {
		return 0, err
	}
	consumer, err := stream.Consumer(ctx, cmp.Or(subscription.Spec.QueueSettings().Consumer, subscription.Name))
	if err != nil {
		return 0, err
	}
	return unfinished(consumer), nil
}

func unfinished(consumer jetstream.Consumer) int64 {
	return int64(consumer.CachedInfo().NumPending) + int64(consumer.CachedInfo().NumAckPending)
}

func (j *jetStream) Drain(ctx context.Context, name, topic string, take func(api.Message) (bool, error)) error {
	consumer, err := j.consumer(ctx, broker.Subscription{Name: name, Spec: &api.MessageQueueTriggerSpec{Topic: topic}})
	if err != nil {
		return err
	}
	for range unfinished(consumer) {
		msg, err := consumer.Next()
		if err != nil {
			return err
		}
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

// Unsubscribe leaves a consumer alone that the user has named.
func (j *jetStream) Unsubscribe(ctx context.Context, subscription broker.Subscription) error {
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err == nil {
		err = stream.DeleteConsumer(ctx, subscription.Name)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	return err
}
