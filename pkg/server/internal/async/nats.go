package async

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/nats"
)

const (
	streamName  = "fission-calls-v1"
	subjectRoot = "fission.calls.v1."
	// window bounds the bytes that have been sent and not yet confirmed.
	window = 4 << 20
)

// natsStream is the storage in a NATS cluster: one stream, which keeps the last message of a subject for each value.
type natsStream struct {
	js     jetstream.JetStream
	stream jetstream.Stream
	max    int
}

func openNATS(cluster nats.Cluster) (storage, error) {
	js, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	const headerRoom = 128
	s := &natsStream{js: js, max: int(js.Conn().MaxPayload()) - headerRoom}
	err = nats.Persist(context.Background(), func(ctx context.Context) (err error) {
		if s.stream, err = js.Stream(ctx, streamName); errors.Is(err, jetstream.ErrStreamNotFound) {
			s.stream, err = js.CreateStream(ctx, jetstream.StreamConfig{
				Name: streamName, Subjects: []string{subjectRoot + ">"}, MaxMsgsPerSubject: 1, AllowMsgTTL: true,
				Replicas: nats.Replicas(js),
			})
		}
		return err
	})
	if err != nil {
		js.Conn().Close()
		return nil, fmt.Errorf("the stream %s, which needs JetStream on one server or on at least three: %w", streamName, err)
	}
	return s, nil
}

func subject(bucket string, number uint64) string {
	return subjectRoot + bucket + "." + strconv.FormatUint(number, 10)
}

func (s *natsStream) maxValueBytes() int { return s.max }

func (s *natsStream) Close() error {
	s.js.Conn().Close()
	return nil
}

// apply is no transaction, but keeps the order. A record is written after its request, and deleted before it.
func (s *natsStream) apply(writes []write) error {
	for len(writes) > 0 {
		count := 0
		for size := 0; count < min(len(writes), 1000) && size < window; count++ {
			size += len(writes[count].value)
		}
		err := nats.Persist(context.Background(), func(ctx context.Context) error { return s.publish(ctx, writes[:count]) })
		if err != nil {
			return err
		}
		writes = writes[count:]
	}
	return nil
}

func (s *natsStream) publish(ctx context.Context, writes []write) error {
	var sent []jetstream.PubAckFuture
	for _, w := range writes {
		// Retries by the library would change the order.
		options := []jetstream.PublishOpt{jetstream.WithRetryAttempts(0)}
		if w.value == nil { // An empty message takes the value's place, and then expires.
			options = append(options, jetstream.WithMsgTTL(time.Second))
		}
		future, err := s.js.PublishMsgAsync(&natsgo.Msg{Subject: subject(w.bucket, w.number), Data: w.value}, options...)
		if err != nil {
			return err
		}
		sent = append(sent, future)
	}
	for _, future := range sent {
		select {
		case <-future.Ok():
		case err := <-future.Err():
			return err
		case <-ctx.Done():
			s.js.CleanupPublisher() // Or it would wait for these answers for ever.
			return ctx.Err()
		}
	}
	return nil
}

func (s *natsStream) get(bucket string, number uint64) (value []byte, err error) {
	err = nats.Persist(context.Background(), func(ctx context.Context) error {
		message, err := s.stream.GetLastMsgForSubject(ctx, subject(bucket, number))
		if err == nil && len(message.Data) > 0 {
			value = message.Data
		} else if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		return err
	})
	return value, err
}

func (s *natsStream) each(bucket string, visit func(number uint64, value []byte) error) error {
	var values map[uint64][]byte
	err := nats.Persist(context.Background(), func(ctx context.Context) (err error) {
		values, err = s.readAll(ctx, subjectRoot+bucket+".")
		return err
	})
	for _, number := range slices.Sorted(maps.Keys(values)) {
		if err == nil && len(values[number]) > 0 {
			err = visit(number, values[number])
		}
	}
	return err
}

// readAll lets ctx bound only its start, as there may be many values.
func (s *natsStream) readAll(ctx context.Context, prefix string) (map[uint64][]byte, error) {
	// A consumer with one replica could be placed on a server that is behind, or lost.
	consumer, err := s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: prefix + "*", AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: 30 * time.Second,
		Replicas: s.stream.CachedInfo().Config.Replicas, MemoryStorage: true,
	})
	if err != nil {
		return nil, err
	}
	values := map[uint64][]byte{}
	for left, delivered := consumer.CachedInfo().NumPending, uint64(0); left > 0; {
		batch, err := consumer.Fetch(int(min(left, 1000)), jetstream.FetchMaxWait(2*time.Second))
		if err != nil {
			return nil, err
		}
		before := delivered
		for message := range batch.Messages() {
			metadata, err := message.Metadata()
			if delivered++; err != nil || metadata.Sequence.Consumer != delivered {
				return nil, natsgo.ErrDisconnected // A message went missing, so the caller begins again.
			}
			number, _ := strconv.ParseUint(strings.TrimPrefix(message.Subject(), prefix), 10, 64)
			values[number], left = message.Data(), metadata.NumPending
		}
		if delivered == before { // What was left may have expired. If so, it is gone at the next attempt.
			return nil, natsgo.ErrTimeout
		}
	}
	return values, nil
}

// CopyTo gives a cluster the calls of a volume. Nothing else may use either meanwhile.
func CopyTo(cluster nats.Cluster, path string) error {
	from, err := openBolt(path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := openNATS(cluster)
	if err != nil {
		return err
	}
	defer to.Close()
	for _, bucket := range []string{requests, results, states} {
		var writes []write
		err := from.each(bucket, func(number uint64, value []byte) (err error) {
			if len(value) > to.maxValueBytes() {
				return fmt.Errorf("a call has %d bytes, which is more than NATS takes; raise its max_payload", len(value))
			}
			if writes = append(writes, write{bucket, number, slices.Clone(value)}); len(writes) == 100 {
				writes, err = nil, to.apply(writes)
			}
			return err
		})
		if err := errors.Join(err, to.apply(writes)); err != nil {
			return err
		}
	}
	return nil
}

// Check makes the stream that the calls need, which shows that the cluster can be used.
func Check(cluster nats.Cluster) error {
	opened, err := openNATS(cluster)
	if err != nil {
		return err
	}
	return opened.Close()
}
