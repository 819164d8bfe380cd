package kafka

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// span is the offsets of one partition from the first up to, and not including, the end.
type span struct{ first, end int64 }

// unread finds what a group has yet to read. In a partition for which it has stored no offset, that is all from
// a time on. With no group and the zero time, it is all that the topic holds.
func (c *connection) unread(ctx context.Context, group, topic string, since time.Time) (map[int32]span, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var stored kadm.OffsetResponses
	var err error
	if group != "" {
		if stored, err = c.admin.FetchOffsets(ctx, group); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return nil, err
		}
	}
	oldest, err := c.admin.ListStartOffsets(ctx, topic)
	if err = cmp.Or(err, oldest.Error()); err != nil {
		return nil, err
	}
	firsts := oldest
	if !since.IsZero() {
		firsts, err = c.admin.ListOffsetsAfterMilli(ctx, since.UnixMilli(), topic)
	}
	ends, failure := c.admin.ListCommittedOffsets(ctx, topic)
	spans := map[int32]span{}
	for partition, end := range ends[topic] {
		first := firsts[topic][partition].Offset
		if offset, found := stored.Lookup(topic, partition); found && offset.At >= 0 {
			first = offset.At
		}
		spans[partition] = span{max(first, oldest[topic][partition].Offset), end.Offset}
	}
	return spans, cmp.Or(err, failure, firsts.Error(), ends.Error())
}

// records yields those within the spans, control records included, and with follow all later ones too.
func (c *connection) records(
	ctx context.Context, topic string, spans map[int32]span, follow bool,
) iter.Seq2[*kgo.Record, error] {
	return func(yield func(*kgo.Record, error) bool) {
		open := map[int32]kgo.Offset{}
		for partition, offsets := range spans {
			if follow || offsets.first < offsets.end {
				open[partition] = kgo.NewOffset().At(offsets.first)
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
	spans, err := c.unread(ctx, "", topic, time.Time{})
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

func (c *connection) Drain(ctx context.Context, name, topic string, take func(api.Message) (bool, error)) (err error) {
	spans, err := c.unread(ctx, name, topic, time.Time{})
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
	settings, since, err := c.settingsOf(subscription)
	if err != nil {
		return 0, err
	}
	spans, err := c.unread(ctx, settings.group, subscription.Spec.Topic, since)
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
