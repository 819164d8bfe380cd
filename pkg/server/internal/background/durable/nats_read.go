package durable

import (
	"context"
	"errors"
	"strconv"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/brokers/nats"
)

func (s *natsStream) get(keys ...key) ([][]byte, error) {
	const mostAtOnce = 32
	values := make([][]byte, len(keys))
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(mostAtOnce)
	for i, k := range keys {
		group.Go(func() (err error) {
			values[i], err = s.whole(ctx, k)
			return err
		})
	}
	return values, group.Wait()
}

// whole joins a value's pieces. It returns nil if one is missing, as the value is then being deleted.
func (s *natsStream) whole(ctx context.Context, k key) (value []byte, _ error) {
	for piece, further := 0, 0; piece <= further; piece++ {
		var message *jetstream.RawStreamMsg
		err := nats.Persist(ctx, func(ctx context.Context) (err error) {
			message, err = s.stream.GetLastMsgForSubject(ctx, s.subject(k, piece))
			return err
		})
		switch {
		case errors.Is(err, jetstream.ErrMsgNotFound), err == nil && len(message.Data) == 0:
			return nil, nil
		case err != nil:
			return nil, err
		case piece == 0:
			value = message.Data
			further, _ = strconv.Atoi(message.Header.Get(piecesHeader))
		default:
			value = append(value, message.Data...)
		}
	}
	return value, nil
}

// load first shuts out earlier leaders. It also deletes the pieces that a crash has left without a record.
func (s *natsStream) load(visit func(number uint64, value []byte) error) error {
	if err := nats.Persist(context.Background(), s.claim); err != nil {
		return err
	}
	if err := nats.Persist(context.Background(), s.findPieces); err != nil {
		return err
	}
	orphans := map[uint64][]write{}
	for k := range s.pieces {
		orphans[k.number] = append(orphans[k.number], write{key: k})
	}
	var last uint64
	see := func(sequence uint64, message jetstream.Msg) (err error) {
		k, _ := s.parse(message.Subject())
		value := message.Data()
		if message.Headers().Get(piecesHeader) != "" {
			value, err = s.whole(context.Background(), k)
		}
		if err != nil {
			return err
		}
		last = sequence
		if len(value) == 0 {
			return nil
		}
		delete(orphans, k.number)
		return visit(k.number, value)
	}
	err := nats.Persist(context.Background(), func(ctx context.Context) error { return s.readRecords(ctx, last+1, see) })
	if err != nil {
		return err
	}
	var deletions []write
	for _, writes := range orphans {
		deletions = append(deletions, writes...)
	}
	return s.apply(deletions)
}

func (s *natsStream) findPieces(ctx context.Context) error {
	info, err := s.stream.Info(ctx, jetstream.WithSubjectFilter(s.root+"*.*.*"))
	if err != nil {
		return err
	}
	for subject := range info.State.Subjects {
		k, piece := s.parse(subject)
		s.pieces[k] = max(s.pieces[k], piece)
	}
	return nil
}

// readRecords lets ctx bound only its start, as there may be many.
func (s *natsStream) readRecords(ctx context.Context, from uint64, see func(uint64, jetstream.Msg) error) error {
	// A consumer with one replica could be placed on a server that is behind, or lost.
	consumer, err := s.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: s.root + string(records) + ".*", DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq: from, AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: 30 * time.Second,
		Replicas: s.stream.CachedInfo().Config.Replicas, MemoryStorage: true,
	})
	if err != nil {
		return err
	}
	for left, delivered := consumer.CachedInfo().NumPending, uint64(0); left > 0; {
		batch, err := consumer.Fetch(int(min(left, batchItems)), jetstream.FetchMaxWait(2*time.Second))
		if err != nil {
			return err
		}
		before := delivered
		for message := range batch.Messages() {
			delivered++
			metadata, err := message.Metadata()
			if err != nil || metadata.Sequence.Consumer != delivered {
				return natsgo.ErrDisconnected // A message went missing, so the caller goes on after the last one seen.
			}
			if err := see(metadata.Sequence.Stream, message); err != nil {
				return err
			}
			left = metadata.NumPending
		}
		if delivered == before { // What was left may have expired. If so, it is gone at the next attempt.
			return natsgo.ErrTimeout
		}
	}
	return nil
}
