package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/pkg/server/api"
)

func (j *jetStream) Subscribe(ctx context.Context, subscription Subscription) (Source, error) {
	stream, err := j.streamOf(ctx, subscription, j.provide)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(subscription.Consumer, subscription.Name)
	consumer, err := stream.Consumer(ctx, name)
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		consumer, err = stream.CreateConsumer(ctx, j.consumerConfig(name, subscription))
	case err == nil && subscription.Consumer == "": // One that the user has named keeps its own settings.
		config := consumer.CachedInfo().Config
		config.AckWait = subscription.AckWait
		consumer, err = stream.UpdateConsumer(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %q: %w", name, err)
	}
	if consumer.CachedInfo().Config.AckPolicy != jetstream.AckExplicitPolicy {
		return nil, fmt.Errorf("consumer %q must have the acknowledgement policy explicit, or messages would be lost", name)
	}
	return source{j.connection, consumer}, nil
}

func (j *jetStream) streamOf(ctx context.Context, subscription Subscription, bySubject func(context.Context, string) (jetstream.Stream, error)) (jetstream.Stream, error) {
	if subscription.Stream == "" {
		return bySubject(ctx, j.prefix+subscription.Topic)
	}
	stream, err := j.js.Stream(ctx, subscription.Stream)
	if err != nil {
		return nil, fmt.Errorf("stream %q: %w", subscription.Stream, err)
	}
	return stream, nil
}

func (j *jetStream) consumerConfig(name string, subscription Subscription) jetstream.ConsumerConfig {
	config := jetstream.ConsumerConfig{
		Durable:       name,
		FilterSubject: j.prefix + subscription.Topic,
		AckPolicy:     jetstream.AckExplicitPolicy,
		AckWait:       subscription.AckWait,
		// Messages that wait for a retry count as pending, so any limit would let them block the rest.
		MaxAckPending: -1,
	}
	if subscription.OnlyNew {
		config.DeliverPolicy = jetstream.DeliverNewPolicy
	}
	return config
}

// Unsubscribe leaves a consumer alone that the user has named.
func (j *jetStream) Unsubscribe(ctx context.Context, subscription Subscription) error {
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err == nil {
		err = stream.DeleteConsumer(ctx, subscription.Name)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	return err
}

type source struct {
	*connection
	consumer jetstream.Consumer
}

func (s source) Receive(ctx context.Context, limit int, deliver func(Delivery)) error {
	ctx, cancel := during(ctx, s.alive)
	defer cancel()
	batch, err := s.consumer.Fetch(limit, jetstream.FetchContext(ctx))
	if err != nil {
		return err
	}
	for msg := range batch.Messages() {
		metadata, err := msg.Metadata()
		if err != nil {
			return err
		}
		held, release := context.WithCancel(s.alive)
		d := delivery{msg, metadata, held, release}
		go d.hold(s.consumer.CachedInfo().Config.AckWait)
		deliver(d)
	}
	return cmp.Or(context.Cause(ctx), batch.Error())
}

// A delivery ignores the failure of what it tells the server: the message then comes again.
type delivery struct {
	msg      jetstream.Msg
	metadata *jetstream.MsgMetadata
	held     context.Context
	release  context.CancelFunc
}

// hold keeps the server from delivering the message again while a slow function works on it.
func (d delivery) hold(ackWait time.Duration) {
	ticker := time.NewTicker(max(ackWait/4, time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = d.msg.InProgress()
		case <-d.held.Done():
			return
		}
	}
}

func (d delivery) Message() api.Message { return messageOf(d.msg, d.metadata) }
func (d delivery) Attempt() int         { return int(d.metadata.NumDelivered) }

// Finish waits for the server's word, so that a graceful stop repeats no message.
func (d delivery) Finish() {
	defer d.release()
	ctx, cancel := context.WithTimeout(d.held, 5*time.Second)
	defer cancel()
	_ = d.msg.DoubleAck(ctx)
}

func (d delivery) Retry(delay time.Duration) {
	d.release()
	_ = d.msg.NakWithDelay(delay)
}
