package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	return n.js.CreateOrUpdateStream(ctx, topicConfig(subject, limits.TopicBytes, replicas))
}

func topicConfig(subject string, maxBytes int64, replicas int) jetstream.StreamConfig {
	// Left to itself, the server would drop the oldest messages whether or not they were delivered.
	return jetstream.StreamConfig{
		Name: streamName(subject), Subjects: []string{subject}, MaxBytes: maxBytes, Discard: jetstream.DiscardNew,
		Replicas: replicas,
	}
}

func (n *namespace) Publish(ctx context.Context, topic string, message api.Message) (err error) {
	if n.builtin.Cluster != nil {
		return Persist(ctx, func(ctx context.Context) error { return n.publishMakingRoom(ctx, topic, message) })
	}
	if n.writable.Err() == nil {
		ctx, cancel := during(ctx, n.writable)
		defer cancel()
		if err = n.publishMakingRoom(ctx, topic, message); err == nil || n.writable.Err() == nil {
			return err
		}
	}
	// Once the disk has room, this restarts the server and so ends our connection.
	_, err = n.builtin.open(n.name)
	return cmp.Or(context.Cause(n.alive), err, context.Cause(n.writable))
}

func (n *namespace) publishMakingRoom(ctx context.Context, topic string, message api.Message) error {
	if err := n.jetStream.Publish(ctx, topic, message); !noRoom(err) {
		return err
	}
	n.builtin.resizing.Lock()
	defer n.builtin.resizing.Unlock()
	for { // Another publisher may have made room by now.
		if err := n.store(ctx, n.prefix+topic, message); !noRoom(err) {
			return err
		}
		if err := n.makeRoom(ctx, topic); err != nil {
			return err
		}
	}
}

// noRoom goes by the text too, as the same code stands for a stream that cannot be made.
func noRoom(err error) bool {
	return refused(err, server.JSStreamStoreFailedF) && strings.Contains(err.Error(), server.ErrMaxBytes.Error())
}

// makeRoom drops up to a quarter of a topic: its oldest messages, as far as every reader has finished them.
func (n *namespace) makeRoom(ctx context.Context, topic string) error {
	stream, err := n.js.Stream(ctx, streamName(n.prefix+topic))
	if err != nil {
		return err
	}
	state, limit := stream.CachedInfo().State, n.builtin.Limits.TopicBytes
	if state.Msgs == 0 {
		return fmt.Errorf("%w: a topic's limit is %d bytes (--max-topic-size)", broker.ErrTooLarge, limit)
	}
	finished, _, err := n.progress(ctx, n.prefix+topic, state)
	if err != nil {
		return err
	}
	if finished < state.FirstSeq {
		return fmt.Errorf("%w: topic %q has reached its limit of %d bytes (--max-topic-size), "+
			"and a trigger has yet to finish its oldest message", broker.ErrFull, topic, limit)
	}
	return stream.Purge(ctx, jetstream.WithPurgeSequence(min(finished, state.FirstSeq+state.Msgs/4)+1))
}

// progress gives the sequence up to which all of a topic's readers are done, and the most messages that one has left.
func (n *namespace) progress(
	ctx context.Context, subject string, state jetstream.StreamState,
) (finished, waiting uint64, _ error) {
	finished = state.LastSeq
	namespace, topic, _ := strings.Cut(strings.TrimPrefix(subject, n.builtin.root()), ".")
	for _, name := range n.builtin.Readers(namespace, topic) {
		consumer, err := n.js.Consumer(ctx, streamName(subject), name)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return 0, state.Msgs, nil
		}
		if err != nil {
			return 0, 0, err
		}
		if left := uint64(unfinished(consumer)); left > 0 {
			finished, waiting = min(finished, consumer.CachedInfo().AckFloor.Stream), max(waiting, left)
		}
	}
	return finished, waiting, nil
}

// Topics describes the topics of a namespace, or of all if it is "".
func (b *Builtin) Topics(ctx context.Context, namespace string) ([]api.Topic, error) {
	n, err := b.open(namespace)
	if err != nil {
		return nil, err
	}
	topics := []api.Topic{}
	streams := n.js.ListStreams(ctx, jetstream.WithStreamListSubject(b.root()+cmp.Or(namespace, "*")+".>"))
	for info := range streams.Info() {
		topic := api.Topic{Messages: info.State.Msgs, Bytes: info.State.Bytes, LastMessage: info.State.LastTime}
		topic.Namespace, topic.Name, _ = strings.Cut(strings.TrimPrefix(info.Config.Subjects[0], b.root()), ".")
		var failure error
		_, topic.Waiting, failure = n.progress(ctx, info.Config.Subjects[0], info.State)
		topics, err = append(topics, topic), cmp.Or(err, failure)
	}
	slices.SortFunc(topics, func(a, b api.Topic) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return topics, cmp.Or(streams.Err(), err)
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
