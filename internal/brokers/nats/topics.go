package nats

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// namespace is a part of the built-in broker. Each of its topics is a stream of its
// own, so that one that is full affects no other.
type namespace struct {
	jetStream
	builtin  *Builtin
	name     string
	writable context.Context
}

// Close leaves the connection open, as all namespaces share it.
func (n *namespace) Close() { n.handlers.Wait() }

func (n *namespace) create(ctx context.Context, subject string) (jetstream.Stream, error) {
	n.builtin.resizing.Lock()
	defer n.builtin.resizing.Unlock()
	limits := n.builtin.Limits
	var names []string
	list := n.js.StreamNames(ctx, jetstream.WithStreamListSubject(n.prefix+">"))
	for name := range list.Name() {
		names = append(names, name)
	}
	if err := list.Err(); err != nil {
		return nil, err
	}
	if len(names) >= limits.Topics && !slices.Contains(names, streamName(subject)) {
		return nil, fmt.Errorf("%w: namespace %q has its limit of %d topics (--max-topics); "+
			"remove one with: fission topic delete", broker.ErrFull, n.name, limits.Topics)
	}
	replicas := 1
	if n.builtin.Cluster != nil {
		replicas = Replicas(n.js)
	}
	config := topicConfig(subject, limits.TopicBytes, replicas)
	apply := n.js.CreateStream
	if slices.Contains(names, config.Name) {
		apply = n.update
	}
	stream, err := apply(ctx, config)
	if err == nil {
		n.streams.Store(subject, true)
	}
	return stream, err
}

// update gives a topic the present settings, before anyone publishes to it. Given a limit below what a stream
// holds, the server deletes its oldest messages. So a limit is lowered only as far as they are finished.
func (n *namespace) update(ctx context.Context, config jetstream.StreamConfig) (jetstream.Stream, error) {
	_, inUse := n.streams.Load(config.Subjects[0])
	for {
		stream, err := n.js.Stream(ctx, config.Name)
		if err != nil {
			return nil, err
		}
		stored, held := stream.CachedInfo().Config, int64(stream.CachedInfo().State.Bytes)
		if inUse || stored.MaxBytes == config.MaxBytes && stored.Replicas == config.Replicas &&
			stored.Metadata[copiedMark] == "" {
			return stream, nil
		}
		if held <= config.MaxBytes {
			config.Metadata = stored.Metadata
			delete(config.Metadata, copiedMark)
			return n.js.UpdateStream(ctx, config)
		}
		err = n.freeSpace(ctx, strings.TrimPrefix(config.Subjects[0], n.prefix))
		if errors.Is(err, broker.ErrFull) {
			config.MaxBytes = held
		} else if err != nil {
			return nil, err
		}
	}
}

func topicConfig(subject string, maxBytes int64, replicas int) jetstream.StreamConfig {
	// Left to itself, the server would drop the oldest messages whether or not they were delivered.
	return jetstream.StreamConfig{
		Name: streamName(subject), Subjects: []string{subject}, MaxBytes: maxBytes, Discard: jetstream.DiscardNew,
		Replicas: replicas,
	}
}

func (n *namespace) Publish(ctx context.Context, topic string, message api.Message) error {
	message.Header = withoutID(publishable(message.Header))
	return n.put(ctx, topic, message)
}

func (n *namespace) Forward(ctx context.Context, topic string, delivery broker.Delivery, notes http.Header) error {
	return n.Publish(ctx, topic, withNotes(delivery.Message, notes))
}

// put may change the message's header.
func (n *namespace) put(ctx context.Context, topic string, message api.Message) (err error) {
	if n.builtin.Cluster != nil {
		// An attempt that has timed out may have been stored. The server knows the next by this.
		message.Header.Set(jetstream.MsgIDHeader, ourIDPrefix+rand.Text())
		return Persist(ctx, func(ctx context.Context) error { return n.publishFreeingSpace(ctx, topic, message) })
	}
	if n.writable.Err() == nil {
		ctx, cancel := during(ctx, n.writable)
		defer cancel()
		if err = n.publishFreeingSpace(ctx, topic, message); err == nil || n.writable.Err() == nil {
			return err
		}
	}
	// Once the disk has space, this restarts the server and so ends our connection.
	_, err = n.builtin.open(n.name)
	return cmp.Or(context.Cause(n.alive), err, context.Cause(n.writable))
}

func (n *namespace) publishFreeingSpace(ctx context.Context, topic string, message api.Message) error {
	if err := n.send(ctx, topic, message); !noSpace(err) {
		return err
	}
	n.builtin.resizing.Lock()
	defer n.builtin.resizing.Unlock()
	for { // Another publisher may have freed space by now.
		if err := n.store(ctx, n.prefix+topic, message); !noSpace(err) {
			return err
		}
		if err := n.freeSpace(ctx, topic); err != nil {
			return err
		}
	}
}

// noSpace goes by the text too, as the same code stands for a stream that cannot be made.
func noSpace(err error) bool {
	return refused(err, server.JSStreamStoreFailedF) && strings.Contains(err.Error(), server.ErrMaxBytes.Error())
}

// freeSpace drops up to a quarter of a topic: its oldest messages, as far as every reader has finished them.
func (n *namespace) freeSpace(ctx context.Context, topic string) error {
	stream, err := n.js.Stream(ctx, streamName(n.prefix+topic))
	if err != nil {
		return err
	}
	state, limit := stream.CachedInfo().State, n.builtin.Limits.TopicBytes
	if state.Msgs == 0 {
		return fmt.Errorf("%w: a topic's limit is %d bytes (--max-topic-size)", broker.ErrTooLarge, limit)
	}
	finished := state.LastSeq
	for _, reader := range n.builtin.Readers(n.name, topic) {
		progress, err := n.progressOf(ctx, topic, reader, state)
		if err == nil && reader.Replay {
			progress.finished, err = skipUnwanted(ctx, stream, reader, progress.finished)
		}
		if err != nil {
			return err
		}
		if progress.finished < state.FirstSeq {
			task := "finish its oldest message"
			if reader.Replay {
				task = "have its failed messages replayed: fission topic replay " + topic
			}
			return fmt.Errorf("%w: topic %q has reached its limit of %d bytes (--max-topic-size), "+
				"and trigger %q has yet to %s", broker.ErrFull, topic, limit, reader.Trigger, task)
		}
		finished = min(finished, progress.finished)
	}
	return dropOldest(ctx, stream, finished)
}

// skipUnwanted moves a sequence on to just before the next message that a reader wants, or by a bounded step.
// An error topic may hold more than one trigger's failures, and a trigger that has none is never replayed.
func skipUnwanted(ctx context.Context, stream jetstream.Stream, reader Reader, finished uint64) (uint64, error) {
	state := stream.CachedInfo().State
	finished = max(finished, state.FirstSeq-1)
	for end := min(state.LastSeq, state.FirstSeq+min(state.Msgs/4, 1000)); finished < end; finished++ {
		stored, err := stream.GetMsg(ctx, finished+1)
		if err != nil || reader.Wants(api.Message{Header: withoutControls(stored.Header)}) {
			return finished, err
		}
	}
	return finished, nil
}

// dropOldest deletes up to a quarter of a stream, and nothing after the sequence finished.
func dropOldest(ctx context.Context, stream jetstream.Stream, finished uint64) error {
	state := stream.CachedInfo().State
	return stream.Purge(ctx, jetstream.WithPurgeSequence(min(finished, state.FirstSeq+state.Msgs/4)+1))
}

// progress is a reader's. All messages up to the sequence finished are done.
type progress struct {
	finished, waiting uint64
	consumer          *jetstream.ConsumerInfo // It is nil if the reader has not begun.
}

func (n *namespace) progressOf(
	ctx context.Context, topic string, reader Reader, state jetstream.StreamState,
) (progress, error) {
	consumer, err := n.js.Consumer(ctx, streamName(n.prefix+topic), reader.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return progress{waiting: state.Msgs}, nil
	}
	if err != nil {
		return progress{}, err
	}
	return progressIn(state, consumer.CachedInfo()), nil
}

// progressIn goes by sequences, which have no gaps in a stream of ours. The server's own count of undelivered messages
// lags behind its publishers and is zero for a new consumer, so it would pass unread messages for finished.
func progressIn(topic jetstream.StreamState, consumer *jetstream.ConsumerInfo) progress {
	next := max(nextUndelivered(consumer), topic.FirstSeq)
	waiting := uint64(consumer.NumAckPending) + max(topic.LastSeq+1, next) - next
	if waiting == 0 {
		return progress{finished: topic.LastSeq, consumer: consumer}
	}
	return progress{firstUnfinished(consumer) - 1, waiting, consumer}
}

// eachTopic visits the topics of a namespace, or of all if it is "".
func (b *Builtin) eachTopic(
	ctx context.Context, name string, visit func(n *namespace, topic string, info *jetstream.StreamInfo) error,
) error {
	all, err := b.open(name)
	if err != nil {
		return err
	}
	var infos []*jetstream.StreamInfo
	streams := all.js.ListStreams(ctx, jetstream.WithStreamListSubject(b.root()+cmp.Or(name, "*")+".>"))
	for info := range streams.Info() {
		infos = append(infos, info)
	}
	if err := streams.Err(); err != nil {
		return err
	}
	for _, info := range infos {
		name, topic, _ := strings.Cut(strings.TrimPrefix(info.Config.Subjects[0], b.root()), ".")
		n, err := b.open(name)
		if err == nil {
			err = visit(n, topic, info)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Topics describes the topics of a namespace, or of all if it is "".
func (b *Builtin) Topics(ctx context.Context, name string) ([]api.Topic, error) {
	topics := []api.Topic{}
	err := b.eachTopic(ctx, name, func(n *namespace, name string, info *jetstream.StreamInfo) error {
		state := info.State
		topic := api.Topic{
			Namespace: n.name, Name: name, Messages: state.Msgs, Bytes: state.Bytes, LastMessage: state.LastTime,
		}
		for _, reader := range b.Readers(n.name, name) {
			progress, err := n.progressOf(ctx, name, reader, state)
			if err != nil {
				return err
			}
			if !reader.Replay {
				topic.Waiting = max(topic.Waiting, progress.waiting)
			}
		}
		topics = append(topics, topic)
		return nil
	})
	slices.SortFunc(topics, func(a, b api.Topic) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return topics, err
}

// DeleteTopic removes a topic with its messages, and reports whether there was one.
func (b *Builtin) DeleteTopic(ctx context.Context, namespace, topic string) (bool, error) {
	n, err := b.open(namespace)
	if err != nil {
		return false, err
	}
	err = n.js.DeleteStream(ctx, streamName(n.prefix+topic))
	n.streams.Delete(n.prefix + topic)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return false, nil
	}
	return err == nil, err
}
