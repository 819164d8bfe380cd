package durable

import (
	"context"
	"slices"
	"strconv"
	"time"

	natsgo "github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/nats"
)

// apply bounds the messages that have been sent and not yet confirmed.
func (s *natsStream) apply(writes []write) error {
	writes = lastOfEachKey(writes)
	for messages := s.messages(writes); len(messages) > 0; {
		count := 0
		for size := 0; count < min(len(messages), window) && size < batchBytes; count++ {
			size += len(messages[count].Data)
		}
		err := nats.Persist(context.Background(), func(ctx context.Context) error {
			if err := s.claim(ctx); err != nil {
				return err
			}
			return s.publish(ctx, messages[:count])
		})
		if err != nil {
			return err
		}
		messages = messages[count:]
	}
	for _, w := range writes {
		if len(w.value) <= s.pieceBytes {
			delete(s.pieces, w.key)
		}
	}
	return nil
}

// lastOfEachKey drops the writes that a later one replaces.
func lastOfEachKey(writes []write) []write {
	last := make(map[key]int, len(writes))
	for i, w := range writes {
		last[w.key] = i
	}
	kept := make([]write, 0, len(last))
	for i, w := range writes {
		if last[w.key] == i {
			kept = append(kept, w)
		}
	}
	return kept
}

// messages puts a value's further pieces before its first, so that whoever finds the first finds all.
func (s *natsStream) messages(writes []write) (messages []*natsgo.Msg) {
	for _, w := range writes {
		first := &natsgo.Msg{Subject: s.subject(w.key, 0), Data: w.value, Header: natsgo.Header{}}
		further := 0
		if len(w.value) > s.pieceBytes {
			first.Data = w.value[:s.pieceBytes]
			for piece := range slices.Chunk(w.value[s.pieceBytes:], s.pieceBytes) {
				further++
				messages = append(messages, &natsgo.Msg{Subject: s.subject(w.key, further), Data: piece})
			}
			first.Header.Set(piecesHeader, strconv.Itoa(further))
			s.pieces[w.key] = max(s.pieces[w.key], further)
		}
		messages = append(messages, first)
		for piece := further + 1; piece <= s.pieces[w.key]; piece++ {
			messages = append(messages, &natsgo.Msg{Subject: s.subject(w.key, piece)})
		}
	}
	return messages
}

// publish sends at most a window of messages. If it fails, the stream's end is unknown until the next claim.
func (s *natsStream) publish(ctx context.Context, messages []*natsgo.Msg) error {
	s.claimed = false
	var sent []jetstream.PubAckFuture
	for i, message := range messages {
		options := []jetstream.PublishOpt{
			jetstream.WithExpectLastSequence(s.last + uint64(i)),
			jetstream.WithRetryAttempts(0), // Retries by the library would change the order.
		}
		if len(message.Data) == 0 { // An empty message takes the value's place, and then expires.
			options = append(options, jetstream.WithMsgTTL(time.Second))
		}
		// The library writes to the message that it is given, and another attempt may follow.
		future, err := s.js.PublishMsgAsync(
			&natsgo.Msg{Subject: message.Subject, Header: message.Header, Data: message.Data}, options...)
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
	s.last += uint64(len(messages))
	s.claimed = true
	return nil
}
