package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// requestTimeout bounds each request, which the library would otherwise repeat for as long as the servers are away.
const requestTimeout = 15 * time.Second

// connection publishes and asks through one client. Each reader has another, as a client reads for only one.
type connection struct {
	options []kgo.Opt
	secret  map[string][]byte
	client  *kgo.Client
	admin   *kadm.Client
	topics  sync.Map // Those that are known to exist.
	members sync.WaitGroup
}

func connect(ctx context.Context, options []kgo.Opt, secret map[string][]byte) (broker.Broker, error) {
	// The server has the last word on a message's size, so the client's own limit is set well above the usual one.
	client, err := kgo.NewClient(slices.Concat(options, []kgo.Opt{
		kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(64 << 20), kgo.AllowIdempotentProduceCancellation(),
		kgo.MetadataMinAge(100 * time.Millisecond),
	})...)
	if err != nil {
		return nil, err
	}
	c := &connection{options: options, secret: secret, client: client, admin: kadm.NewClient(client)}
	if err := c.ping(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

func (c *connection) ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.client.Ping(ctx)
}

// whileReachable is ctx, ended early and with the cause once no server answers.
func (c *connection) whileReachable(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ticks := time.Tick(2 * time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				// The first may only have found a connection that the server has closed.
				if c.ping(ctx) != nil {
					if err := c.ping(ctx); err != nil {
						cancel(errors.Join(broker.ErrDisconnected, err))
					}
				}
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

func (c *connection) newReader(options ...kgo.Opt) (*kgo.Client, error) {
	// A partition that has been paused is read again only once the fetch in flight has returned.
	common := []kgo.Opt{kgo.FetchMaxWait(500 * time.Millisecond), kgo.MetadataMinAge(250 * time.Millisecond)}
	return kgo.NewClient(slices.Concat(c.options, common, options)...)
}

func (c *connection) Close() {
	c.members.Wait()
	c.client.Close()
}

// ensure creates a missing topic, with the server's default partitions and replicas.
func (c *connection) ensure(ctx context.Context, topic string) error {
	if _, known := c.topics.Load(topic); known {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A new topic takes a moment to get its leaders.
	for created := false; ; time.Sleep(50 * time.Millisecond) {
		ends, err := c.admin.ListEndOffsets(ctx, topic)
		switch err = cmp.Or(err, ends.Error()); {
		case err == nil:
			c.topics.Store(topic, true)
			return nil
		case errors.Is(err, kerr.UnknownTopicOrPartition) && !created:
			created = true
			if _, err := c.admin.CreateTopic(ctx, -1, -1, nil, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
				return fmt.Errorf("topic %q does not exist, and making it failed: %w", topic, err)
			}
		case ctx.Err() != nil || !kerr.IsRetriable(err):
			return fmt.Errorf("topic %q: %w", topic, err)
		}
	}
}

func (c *connection) Publish(ctx context.Context, topic string, message api.Message) error {
	return c.produce(ctx, encode(topic, message))
}

// Forward gives the copy the present time, or the topic's retention could delete it at once.
func (c *connection) Forward(ctx context.Context, topic string, delivery broker.Delivery, notes http.Header) error {
	original := delivery.Native.(*kgo.Record)
	record := &kgo.Record{Topic: topic, Key: original.Key, Value: original.Value}
	for _, header := range original.Headers {
		if !broker.Replaces(notes, header.Key) {
			record.Headers = append(record.Headers, header)
		}
	}
	record.Headers = append(record.Headers, encode(topic, api.Message{Header: notes}).Headers...)
	return c.produce(ctx, record)
}

func (c *connection) produce(ctx context.Context, record *kgo.Record) error {
	topic := record.Topic
	if err := c.ensure(ctx, topic); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := c.client.ProduceSync(ctx, record).FirstErr()
	if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
		return fmt.Errorf("%w: %w", broker.ErrTooLarge, err)
	}
	if errors.Is(err, kerr.InvalidRecord) {
		return fmt.Errorf("%w (a compacted topic needs a key): %w", broker.ErrUnsuitable, err)
	}
	if err != nil { // The topic may have been deleted.
		c.topics.Delete(topic)
	}
	if errors.Is(err, kerr.UnknownTopicID) || errors.Is(err, kerr.UnknownTopicOrPartition) {
		c.client.PurgeTopicsFromProducing(topic)
	}
	return err
}
