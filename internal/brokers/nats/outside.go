package nats

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// outsideStreamBytes is the limit of a stream that we make on the user's server, which reserves that much for it.
const outsideStreamBytes = 256 << 20

// outside is a server of the user's own. It changes no stream but those that it has made.
type outside struct{ jetStream }

func (o *outside) Close() {
	o.handlers.Wait()
	o.js.Conn().Close()
}

func madeByUs(stream jetstream.Stream) bool {
	config := stream.CachedInfo().Config
	return len(config.Subjects) == 1 && config.Name == streamName(config.Subjects[0])
}

func (o *outside) findOrCreate(ctx context.Context, subject string) (jetstream.Stream, error) {
	stream, err := o.find(ctx, subject)
	if err == nil {
		return o.stopExpiry(ctx, stream), nil
	}
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	config := topicConfig(subject, outsideStreamBytes, Replicas(o.js))
	if account, err := o.js.AccountInfo(ctx); err == nil && account.Limits.StoreMaxStreamBytes > 0 {
		config.MaxBytes = min(config.MaxBytes, account.Limits.StoreMaxStreamBytes)
	}
	stream, err = o.js.CreateStream(ctx, config)
	for refused(err, server.JSClusterNoPeersErrF) && config.Replicas > 1 { // A cluster may have only two servers.
		config.Replicas--
		stream, err = o.js.CreateStream(ctx, config)
	}
	if err != nil {
		return nil, fmt.Errorf("no stream holds the subject %q, and making one failed: %w", subject, err)
	}
	return stream, nil
}

// stopExpiry migrates a stream that an earlier release made, which deletes even unread messages after a week.
func (o *outside) stopExpiry(ctx context.Context, stream jetstream.Stream) jetstream.Stream {
	config := stream.CachedInfo().Config
	if !madeByUs(stream) || config.MaxAge != 7*24*time.Hour || config.MaxBytes > 0 {
		return stream
	}
	config.MaxAge, config.Discard = 0, jetstream.DiscardNew
	config.MaxBytes = outsideStreamBytes + int64(stream.CachedInfo().State.Bytes)
	updated, err := o.js.UpdateStream(ctx, config)
	if err != nil {
		slog.Warn("a stream still deletes messages after seven days", "stream", config.Name, "error", err)
		return stream
	}
	return updated
}

func (o *outside) Publish(ctx context.Context, topic string, message api.Message) error {
	for {
		err := o.send(ctx, topic, api.Message{Header: publishable(message.Header), Data: message.Data})
		if !noSpace(err) {
			return err
		}
		if made, failure := o.freeSpace(ctx, topic, 0); !made {
			return errors.Join(fmt.Errorf("%w: the stream of %q has reached its max_bytes", broker.ErrFull, topic), failure)
		}
	}
}

func (o *outside) Forward(ctx context.Context, topic string, delivery broker.Delivery, notes http.Header) error {
	return o.Publish(ctx, topic, withNotes(delivery.Message, notes))
}

// Subscribe gives a replay a consumer only where that is what keeps freeSpace from the failed messages.
func (o *outside) Subscribe(ctx context.Context, subscription broker.Subscription) error {
	if subscription.Replay {
		if stream, err := o.ensure(ctx, subscription.Spec.Topic); err != nil || !madeByUs(stream) {
			return err
		}
	}
	return o.jetStream.Subscribe(ctx, subscription)
}

// Consume keeps half of a stream of ours free if it can, since other programs' messages are refused when it is full.
func (o *outside) Consume(ctx context.Context, subscription broker.Subscription, handler broker.Handler) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	o.handlers.Go(func() {
		for ticks := time.Tick(2 * time.Second); ; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			for made := true; made; {
				made, _ = o.freeSpace(ctx, subscription.Spec.Topic, 0.5) // The next tick tries again.
			}
		}
	})
	return o.jetStream.Consume(ctx, subscription, handler)
}

// freeSpace drops the oldest messages of a stream of ours that is filled
// above a share of its limit, as far as every durable consumer has finished them.
func (o *outside) freeSpace(ctx context.Context, subject string, share float64) (made bool, _ error) {
	stream, err := o.find(ctx, subject)
	if err != nil || !madeByUs(stream) {
		return false, err
	}
	limit, state := stream.CachedInfo().Config.MaxBytes, stream.CachedInfo().State
	if limit <= 0 || float64(state.Bytes) <= share*float64(limit) {
		return false, nil
	}
	finished, slowest, consumers := state.LastSeq, "", stream.ListConsumers(ctx)
	for consumer := range consumers.Info() {
		reached := progressIn(state, consumer).finished
		if consumer.Config.Durable != "" && reached < finished {
			finished, slowest = reached, consumer.Name
		}
	}
	if err := consumers.Err(); err != nil {
		return false, err
	}
	if finished < state.FirstSeq {
		return false, fmt.Errorf("consumer %q has yet to finish or replay its oldest message", slowest)
	}
	err = dropOldest(ctx, stream, finished)
	return err == nil, err
}
