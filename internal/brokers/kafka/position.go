package kafka

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// span is the offsets of one partition from the first up to, and not including, the end.
type span struct {
	first, end int64
	// stored is set if the group has an offset for the partition.
	stored bool
	// lost counts the offsets before the first that were due, and that retention has deleted.
	lost int64
}

func (c *connection) settingsOf(subscription broker.Subscription) (consumerSettings, error) {
	if subscription.Replay {
		return consumerSettings{group: subscription.Name, earliest: true}, nil
	}
	settings, err := readConsumerSettings(broker.NewSettings(subscription.Spec.Metadata, c.secret))
	settings.group = cmp.Or(settings.group, subscription.Name)
	return settings, err
}

// held finds all that a topic holds, by partition.
func (c *connection) held(ctx context.Context, topic string) ([]span, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	oldest, err := c.admin.ListStartOffsets(ctx, topic)
	if err = cmp.Or(err, oldest.Error()); err != nil {
		return nil, err
	}
	ends, err := c.admin.ListCommittedOffsets(ctx, topic)
	if err = cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	spans := make([]span, len(ends[topic]))
	for number := range spans {
		spans[number] = span{first: oldest[topic][int32(number)].Offset, end: ends[topic][int32(number)].Offset}
	}
	return spans, nil
}

// unread finds what a subscription has yet to read, by partition.
func (c *connection) unread(ctx context.Context, subscription broker.Subscription) ([]span, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	settings, err := c.settingsOf(subscription)
	if err != nil {
		return nil, err
	}
	stored, err := c.admin.FetchOffsets(ctx, settings.group)
	if err = cmp.Or(err, stored.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	spans, err := c.held(ctx, subscription.Spec.Topic)
	if err != nil {
		return nil, err
	}
	var starts []int64
	for number := range spans {
		s := &spans[number]
		offset, found := stored.Lookup(subscription.Spec.Topic, int32(number))
		s.stored = found && offset.At >= 0
		if !s.stored && starts == nil {
			if starts, err = c.starts(ctx, subscription, settings, spans); err != nil {
				return nil, err
			}
		}
		due := offset.At
		if !s.stored {
			due = starts[number]
		}
		s.lost = max(s.first-due, 0)
		s.first = max(s.first, due)
	}
	return spans, nil
}

// starts says where a subscription begins in each partition for which its group has no offset.
func (c *connection) starts(
	ctx context.Context, subscription broker.Subscription, settings consumerSettings, held []span,
) ([]int64, error) {
	starts := make([]int64, len(held))
	for number, s := range held {
		starts[number] = s.first
	}
	origin, err := c.origin(ctx, subscription.Spec.Topic)
	if err != nil {
		return nil, err
	}
	cluster, _, _ := strings.Cut(origin, " ")
	switch from := subscription.From; {
	case from.Origin == origin:
		copy(starts, from.Next)
		return starts, nil
	case strings.HasPrefix(from.Origin, cluster+" "): // The topic was made anew, so all that it has is unread.
		return starts, nil
	case settings.earliest || subscription.Created.IsZero():
		return starts, nil
	}
	return starts, c.moveToLatest(ctx, subscription, held, starts)
}

// moveToLatest goes to each partition's end, but not past what was published since the trigger was made. Only
// timestamps tell what that is, and producers choose them. So right after the trigger is made, one from the future
// counts for nothing. Later it does, since to repeat old records is better than to skip new ones.
func (c *connection) moveToLatest(
	ctx context.Context, subscription broker.Subscription, held []span, starts []int64,
) error {
	newer, err := c.admin.ListOffsetsAfterMilli(ctx, subscription.Created.UnixMilli(), subscription.Spec.Topic)
	if err = cmp.Or(err, newer.Error()); err != nil {
		return err
	}
	const clockSkew = 5 * time.Second
	for number, s := range held {
		starts[number] = s.end
		record, found := newer.Lookup(subscription.Spec.Topic, int32(number))
		ahead := time.Until(time.UnixMilli(record.Timestamp)) > clockSkew
		if found && (!ahead || time.Since(subscription.Created) > time.Minute) {
			starts[number] = max(min(record.Offset, s.end), s.first)
		}
	}
	return nil
}

// origin is the identifier of the cluster, and that of the topic.
func (c *connection) origin(ctx context.Context, topic string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	metadata, err := c.admin.Metadata(ctx, topic)
	if err = cmp.Or(err, metadata.Topics.Error()); err != nil {
		return "", err
	}
	return metadata.Cluster + " " + metadata.Topics[topic].ID.String(), nil
}

// begin stores an offset for each partition that has none, so that the start is chosen only once.
func (c *connection) begin(ctx context.Context, subscription broker.Subscription) ([]span, error) {
	if err := c.ensure(ctx, subscription.Spec.Topic); err != nil {
		return nil, err
	}
	spans, err := c.unread(ctx, subscription)
	if err != nil {
		return nil, err
	}
	// One with a loss waits until a consumer has reported that.
	return spans, c.store(ctx, subscription, spans, func(s span) bool { return !s.stored && s.lost == 0 })
}

// store commits the first offset of the chosen spans. Kafka allows that only while the group has no member.
func (c *connection) store(
	ctx context.Context, subscription broker.Subscription, spans []span, chosen func(span) bool,
) error {
	var offsets kadm.Offsets
	for number, s := range spans {
		if chosen(s) {
			offsets.AddOffset(subscription.Spec.Topic, int32(number), s.first, -1)
		}
	}
	settings, err := c.settingsOf(subscription)
	if err != nil || len(offsets) == 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	results, err := c.admin.CommitOffsets(ctx, settings.group, offsets)
	if err = cmp.Or(err, results.Error()); errors.Is(err, kerr.UnknownMemberID) ||
		errors.Is(err, kerr.RebalanceInProgress) || errors.Is(err, kerr.IllegalGeneration) {
		return nil
	}
	return err
}

// Subscribe has nothing to store for a replay, which begins at the topic's start.
func (c *connection) Subscribe(ctx context.Context, subscription broker.Subscription) (err error) {
	if !subscription.Replay {
		_, err = c.begin(ctx, subscription)
	}
	return err
}

func (c *connection) Position(ctx context.Context, subscription broker.Subscription) (api.QueuePosition, error) {
	spans, err := c.unread(ctx, subscription)
	if err != nil {
		return api.QueuePosition{}, err
	}
	position := api.QueuePosition{Topic: subscription.Spec.Topic}
	for _, s := range spans {
		position.Next = append(position.Next, s.first-s.lost)
	}
	position.Origin, err = c.origin(ctx, subscription.Spec.Topic)
	return position, err
}
