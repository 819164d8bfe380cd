package kafka

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/broker"
)

// member is one consumer of a group. It gives each of its partitions a goroutine.
type member struct {
	client  *kgo.Client
	topic   string
	handler broker.Handler
	slots   chan struct{} // One is held for each message that is with the handler.

	mu         sync.Mutex
	partitions map[int32]*partition
	// next is the offset that each partition's next fetch should begin with.
	next map[int32]int64
}

func (c *connection) Consume(ctx context.Context, subscription broker.Subscription, handler broker.Handler) error {
	settings, err := c.settingsOf(subscription)
	if err != nil {
		return err
	}
	spans, err := c.begin(ctx, subscription)
	if err != nil {
		return err
	}
	m := &member{
		topic: subscription.Spec.Topic, handler: handler,
		slots: make(chan struct{}, settings.parallelism), partitions: map[int32]*partition{}, next: map[int32]int64{},
	}
	for number, offsets := range spans {
		m.reportLoss(int32(number), offsets.first-offsets.lost, offsets.first)
	}
	if err := c.store(ctx, subscription, spans, func(s span) bool { return s.lost > 0 }); err != nil {
		return err
	}
	m.client, err = c.newReader(
		// A partition that is added later is read from its start.
		kgo.ConsumerGroup(settings.group), kgo.ConsumeTopics(m.topic), kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()),
		kgo.AdjustFetchOffsetsFn(func(_ context.Context, stored assignment) (assignment, error) {
			m.assigned(stored[m.topic], spans)
			return stored, nil
		}),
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

type assignment = map[string]map[int32]kgo.Offset

// assigned makes up for the offsets that could not be stored, as the group had members.
func (m *member) assigned(offsets map[int32]kgo.Offset, spans []span) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for number, offset := range offsets {
		m.next[number] = offset.EpochOffset().Offset
		if int(number) < len(spans) && (m.next[number] < 0 || spans[number].lost > 0) &&
			m.next[number] < spans[number].first {
			m.next[number] = spans[number].first
			offsets[number] = kgo.NewOffset().At(spans[number].first)
		}
	}
}

// checkForLoss looks at a gap between two fetches. Compaction and aborted transactions leave gaps too,
// but only retention moves the start of the log past what was due.
func (m *member) checkForLoss(fetched kgo.FetchPartition) {
	m.mu.Lock()
	due, first := m.next[fetched.Partition], fetched.Records[0].Offset
	m.next[fetched.Partition] = fetched.Records[len(fetched.Records)-1].Offset + 1
	m.mu.Unlock()
	if due >= 0 {
		m.reportLoss(fetched.Partition, due, min(first, fetched.LogStartOffset))
	}
}

func (m *member) reportLoss(partition int32, first, end int64) {
	if first < end {
		m.handler.Lost(end-first, fmt.Sprintf("offsets %d to %d of partition %d", first, end-1, partition))
	}
}

func (m *member) poll(ctx context.Context) error {
	for {
		fetches := m.client.PollFetches(ctx)
		fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
			if len(fetched.Records) > 0 {
				m.checkForLoss(fetched.FetchPartition)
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
