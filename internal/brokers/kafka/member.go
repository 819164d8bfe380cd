package kafka

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/broker"
)

// settingsOf also says from when on a group with no stored offset reads. For "latest" that is the trigger's
// creation and not the present, or messages would be missed until the first offset had been stored.
func (c *connection) settingsOf(subscription broker.Subscription) (_ consumerSettings, since time.Time, _ error) {
	settings, err := readConsumerSettings(broker.NewSettings(subscription.Spec.Metadata, c.secret))
	settings.group = cmp.Or(settings.group, subscription.Name)
	if !settings.earliest {
		since = subscription.Created
	}
	return settings, since, err
}

// member is one consumer of a group. It gives each of its partitions a goroutine.
type member struct {
	client  *kgo.Client
	topic   string
	handler broker.Handler
	slots   chan struct{} // One is held for each message that is with the handler.

	mu         sync.Mutex
	partitions map[int32]*partition
}

func (c *connection) Consume(ctx context.Context, subscription broker.Subscription, handler broker.Handler) error {
	settings, since, err := c.settingsOf(subscription)
	if err = cmp.Or(err, c.ensure(ctx, subscription.Spec.Topic)); err != nil {
		return err
	}
	start := kgo.NewOffset().AtStart()
	if !since.IsZero() {
		start = kgo.NewOffset().AfterMilli(since.UnixMilli())
	}
	m := &member{
		topic: subscription.Spec.Topic, handler: handler,
		slots: make(chan struct{}, settings.parallelism), partitions: map[int32]*partition{},
	}
	m.client, err = c.newReader(
		kgo.ConsumerGroup(settings.group), kgo.ConsumeTopics(m.topic), kgo.ConsumeStartOffset(start),
		// Only what has been marked as finished is ever committed.
		kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second),
		// After a crash the group waits this long for the member that is gone.
		kgo.SessionTimeout(10*time.Second), kgo.HeartbeatInterval(2*time.Second),
		// The second lets a member of another make, such as KEDA's connector, share the group during a move.
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.release))
	if err != nil {
		return err
	}
	ctx, cancel := c.whileReachable(ctx)
	defer c.members.Go(m.leave)
	defer cancel()
	handler.Subscribed()
	return m.poll(ctx)
}

func (m *member) poll(ctx context.Context) error {
	for {
		fetches := m.client.PollFetches(ctx)
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if len(fetched.Records) > 0 {
				m.partition(ctx, fetched.Partition).add(fetched.Records)
			}
		})
		m.client.AllowRebalance()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for _, failure := range fetches.Errors() {
			if _, lost := errors.AsType[*kgo.ErrDataLoss](failure.Err); !lost {
				return failure.Err
			}
			slog.Warn("Kafka has lost records", "topic", m.topic, "error", failure.Err)
		}
	}
}

func (m *member) partition(ctx context.Context, number int32) *partition {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.partitions[number] == nil {
		m.partitions[number] = startPartition(ctx, m, number)
	}
	return m.partitions[number]
}

// release stops work on partitions, and waits for their handlers, so that the next owner does not overtake them.
func (m *member) release(_ context.Context, client *kgo.Client, topics map[string][]int32) {
	var stopped []*partition
	m.mu.Lock()
	for _, number := range topics[m.topic] {
		if p := m.partitions[number]; p != nil {
			p.stop()
			stopped = append(stopped, p)
			delete(m.partitions, number)
		}
	}
	m.mu.Unlock()
	for _, p := range stopped {
		<-p.stopped
	}
	client.ResumeFetchPartitions(topics)
}

func (m *member) revoked(ctx context.Context, client *kgo.Client, topics map[string][]int32) {
	m.release(ctx, client, topics)
	commit(ctx, client)
}

// commit may fail, since the messages then come again.
func commit(ctx context.Context, client *kgo.Client) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	_ = client.CommitMarkedOffsets(ctx)
}

// leave stays in the group until the handlers have returned, however long they take.
func (m *member) leave() {
	var held []*partition
	m.mu.Lock()
	for _, p := range m.partitions {
		held = append(held, p)
	}
	m.mu.Unlock()
	for _, p := range held {
		<-p.stopped
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	commit(ctx, m.client)
	_ = m.client.LeaveGroupContext(ctx) // Or else the session times out.
	m.client.Close()
}
