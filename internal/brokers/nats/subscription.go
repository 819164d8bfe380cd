package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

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

// successorSuffix names the pull consumer that takes over from a push consumer, such as that of KEDA's connector.
const successorSuffix = "-fission"

// lookUp finds a subscription's consumer. It gives the name that it has, or would have, in any case.
func lookUp(
	ctx context.Context, stream jetstream.Stream, subscription broker.Subscription,
) (_ jetstream.Consumer, name string, _ error) {
	name = cmp.Or(subscription.Spec.QueueSettings().Consumer, subscription.Name)
	consumer, err := stream.Consumer(ctx, name)
	if errors.Is(err, jetstream.ErrNotPullConsumer) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		// The push consumer may have been deleted since its successor took over.
		successor, failure := stream.Consumer(ctx, name+successorSuffix)
		if errors.Is(err, jetstream.ErrNotPullConsumer) || !errors.Is(failure, jetstream.ErrConsumerNotFound) {
			return successor, name + successorSuffix, failure
		}
	}
	return consumer, name, err
}

// consumer returns a subscription's durable consumer, which it creates if there is none.
func (j *jetStream) consumer(ctx context.Context, subscription broker.Subscription) (jetstream.Consumer, error) {
	stream, err := j.streamOf(ctx, subscription, j.ensure)
	if err != nil {
		return nil, err
	}
	settings, subject := subscription.Spec.QueueSettings(), j.prefix+subscription.Spec.Topic
	consumer, name, err := lookUp(ctx, stream, subscription)
	switch {
	case errors.Is(err, jetstream.ErrConsumerNotFound):
		config := jetstream.ConsumerConfig{
			Durable: name, FilterSubject: subject, AckPolicy: jetstream.AckExplicitPolicy, AckWait: settings.AckWait,
			// Messages that wait for a retry count as pending, so any limit would let them block the rest.
			MaxAckPending: -1,
		}
		if err = chooseStart(ctx, stream, subscription, &config); err == nil {
			consumer, err = stream.CreateConsumer(ctx, config)
		}
	case err == nil && settings.Consumer == "": // One that the user has named keeps its own settings.
		config := consumer.CachedInfo().Config
		config.AckWait = settings.AckWait
		consumer, err = stream.UpdateConsumer(ctx, config)
	}
	if err == nil {
		err = checkConsumer(consumer.CachedInfo().Config, stream.CachedInfo().Config, subject)
	}
	if err != nil {
		return nil, fmt.Errorf("consumer %q: %w", name, err)
	}
	return consumer, nil
}

func chooseStart(
	ctx context.Context, stream jetstream.Stream, subscription broker.Subscription, config *jetstream.ConsumerConfig,
) error {
	settings, from := subscription.Spec.QueueSettings(), subscription.From
	switch {
	case stream.CachedInfo().Config.Retention == jetstream.WorkQueuePolicy: // It holds only what is unfinished.
	case config.Durable == settings.Consumer+successorSuffix:
		push, err := stream.PushConsumer(ctx, settings.Consumer)
		if err != nil {
			return err
		}
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, firstUnfinished(push.CachedInfo())
	case from.Origin == originOf(stream.CachedInfo()) && len(from.Next) == 1:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, uint64(max(from.Next[0], 1))
	case settings.OnlyNew:
		config.DeliverPolicy = jetstream.DeliverNewPolicy
	}
	return nil
}

// checkConsumer refuses the settings with which messages would be lost, or taken for those of another topic.
func checkConsumer(consumer jetstream.ConsumerConfig, stream jetstream.StreamConfig, subject string) error {
	subjects := consumer.FilterSubjects
	if consumer.FilterSubject != "" {
		subjects = []string{consumer.FilterSubject}
	} else if len(subjects) == 0 {
		subjects = stream.Subjects
	}
	switch {
	case consumer.AckPolicy != jetstream.AckExplicitPolicy:
		return errors.New("it must have the acknowledgement policy explicit, or messages would be lost")
	case consumer.MaxDeliver > 0:
		return fmt.Errorf("with its max_deliver of %d, messages would be lost; set that to -1, "+
			"as the trigger counts the attempts itself", consumer.MaxDeliver)
	case consumer.HeadersOnly:
		return errors.New("it delivers headers only, so the messages' bodies would be lost")
	case !slices.Equal(subjects, []string{subject}):
		return fmt.Errorf("it delivers the subjects %q; give it the filter %q, which is the trigger's topic",
			subjects, subject)
	}
	return nil
}

func unfinished(consumer *jetstream.ConsumerInfo) int64 {
	return int64(consumer.NumPending) + int64(consumer.NumAckPending)
}

// firstUnfinished is a sequence before which a consumer has finished all. It may have finished later ones too.
func firstUnfinished(consumer *jetstream.ConsumerInfo) uint64 {
	if consumer.NumAckPending > 0 {
		return max(consumer.AckFloor.Stream+1, consumer.Config.OptStartSeq)
	}
	return nextUndelivered(consumer)
}

func nextUndelivered(consumer *jetstream.ConsumerInfo) uint64 {
	return max(consumer.Delivered.Stream+1, consumer.Config.OptStartSeq)
}

// lastSequence is that of a topic's newest message, or zero if it has none.
func (j *jetStream) lastSequence(ctx context.Context, subscription broker.Subscription) (uint64, error) {
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err != nil {
		return 0, err
	}
	last, err := stream.GetLastMsgForSubject(ctx, j.prefix+subscription.Spec.Topic)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return last.Sequence, nil
}

// originOf tells a stream from an earlier one of its name, whose sequences meant other messages.
func originOf(stream *jetstream.StreamInfo) string {
	return strconv.FormatInt(stream.Created.UnixNano(), 36)
}

func (j *jetStream) Subscribe(ctx context.Context, subscription broker.Subscription) error {
	_, err := j.consumer(ctx, subscription)
	return err
}

func (j *jetStream) Position(ctx context.Context, subscription broker.Subscription) (api.QueuePosition, error) {
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err != nil {
		return api.QueuePosition{}, err
	}
	consumer, _, err := lookUp(ctx, stream, subscription)
	if err != nil {
		return api.QueuePosition{}, err
	}
	return api.QueuePosition{
		Topic: subscription.Spec.Topic, Origin: originOf(stream.CachedInfo()),
		Next: []int64{int64(firstUnfinished(consumer.CachedInfo()))},
	}, nil
}

// Unsubscribe leaves a consumer alone that the user has named.
func (j *jetStream) Unsubscribe(ctx context.Context, subscription broker.Subscription) error {
	j.receipts.forget(subscription.Name)
	stream, err := j.streamOf(ctx, subscription, j.find)
	if err == nil {
		err = stream.DeleteConsumer(ctx, subscription.Name)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil
	}
	return err
}
