package kafka

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// records yields those within the spans, control records included, and with follow all later ones too.
func (c *connection) records(
	ctx context.Context, topic string, spans []span, follow bool,
) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		open := map[int32]kgo.Offset{}
		for partition, offsets := range spans {
			if follow || offsets.first < offsets.end {
				open[int32(partition)] = kgo.NewOffset().At(offsets.first)
			}
		}
		if len(open) == 0 {
			return
		}
		reader, err := c.newReader(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: open}))
		if err != nil {
			yield(nil, err)
			return
		}
		defer reader.Close()
		ctx, cancel := c.whileReachable(ctx)
		defer cancel()
		for ended := map[int32]bool{}; len(ended) < len(open); {
			fetches := reader.PollFetches(ctx)
			if err := cmp.Or(context.Cause(ctx), fetches.Err()); err != nil {
				yield(nil, err)
				return
			}
			for record := range fetches.RecordsAll() {
				if !ended[record.Partition] && !yield(record, nil) {
					return
				}
				if !follow && record.Offset+1 >= spans[record.Partition].end {
					ended[record.Partition] = true
				}
			}
		}
	}
}

func (c *connection) Read(ctx context.Context, topic string, follow bool) (iter.Seq2[api.Message, error], error) {
	if follow {
		if err := c.ensure(ctx, topic); err != nil {
			return nil, err
		}
	}
	spans, err := c.held(ctx, topic)
	if err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, err
	}
	return func(yield func(api.Message, error) bool) {
		for record, err := range c.records(ctx, topic, spans, follow) {
			if err != nil {
				yield(api.Message{}, err)
			} else if !record.Attrs.IsControl() && !yield(decode(record), nil) {
				return
			}
		}
	}, nil
}

func (c *connection) Drain(
	ctx context.Context, replay broker.Subscription, take func(api.Message) (bool, error),
) (err error) {
	name, topic := replay.Name, replay.Spec.Topic
	spans, err := c.unread(ctx, replay)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	} else if err != nil {
		return err
	}
	var progress kadm.Offsets
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
		defer cancel()
		if len(progress) > 0 {
			err = errors.Join(err, c.admin.CommitAllOffsets(ctx, name, progress))
		}
	}()
	for record, err := range c.records(ctx, topic, spans, false) {
		if err == nil && !record.Attrs.IsControl() {
			_, err = take(decode(record))
		}
		if err != nil {
			return err
		}
		progress.AddOffset(topic, record.Partition, record.Offset+1, record.LeaderEpoch)
	}
	return nil
}

func (c *connection) Backlog(ctx context.Context, subscription broker.Subscription) (count int64, err error) {
	spans, err := c.unread(ctx, subscription)
	for _, offsets := range spans {
		count += max(offsets.end-offsets.first, 0)
	}
	return count, err
}

// Unsubscribe leaves alone a group that the user has named, and one that still has a member. Kafka expires those.
func (c *connection) Unsubscribe(ctx context.Context, subscription broker.Subscription) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.admin.DeleteGroup(ctx, subscription.Name)
	if errors.Is(err, kerr.GroupIDNotFound) || errors.Is(err, kerr.NonEmptyGroup) {
		return nil
	}
	return err
}
