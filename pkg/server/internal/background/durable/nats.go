package durable

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/nats"
)

// Stream is a place in a NATS cluster, for a queue whose Config.Bytes is limit.
func Stream(cluster nats.Cluster, name string, limit int64) Place {
	return Place{name: "NATS", open: func() (store, error) { return openNATS(cluster, name, limit) }}
}

const (
	// piecesHeader says how many further pieces a value has, which was too large for one message.
	piecesHeader = "Fission-Pieces"
	// headerAllowance is the part of a message that is left for our headers.
	headerAllowance = 256

	errCodeMaxBytesRequired jetstream.ErrorCode = 10113
)

// natsStream is one stream, which keeps the last message of each subject. A value is at
// ROOT.BUCKET.NUMBER, and its further pieces at ROOT.BUCKET.NUMBER.1 and so on. In a journal, NUMBER is followed by a
// dash and the entry's position.
type natsStream struct {
	js         jetstream.JetStream
	stream     jetstream.Stream
	root       string
	pieceBytes int
	leads      func(context.Context) (bool, error)

	// Only load and apply use the rest.

	// pieces has the most further pieces that each large value may have in the stream.
	pieces map[key]int
	// last is the sequence that the next message must follow. It is known only while claimed is set.
	last    uint64
	claimed bool
}

func openNATS(cluster nats.Cluster, name string, limit int64) (*natsStream, error) {
	js, err := cluster.Connect()
	if err != nil {
		return nil, err
	}
	s := &natsStream{
		js: js, root: "fission." + name + ".v1.", pieceBytes: int(min(js.Conn().MaxPayload(), 1<<20)) - headerAllowance,
		leads: cluster.Leads, pieces: map[key]int{},
	}
	config := jetstream.StreamConfig{
		Name: "fission-" + name + "-v1", Subjects: []string{s.root + ">"}, Replicas: nats.Replicas(js),
		MaxMsgsPerSubject: 1, AllowMsgTTL: true,
	}
	// The queue's own limit must come first, since a full stream would not even take a deletion.
	maxBytes := 2*limit + 16<<20
	err = nats.Persist(context.Background(), func(ctx context.Context) error { return s.find(ctx, config, maxBytes) })
	if err != nil {
		js.Conn().Close()
		return nil, fmt.Errorf("the stream %s, which needs JetStream on one server or on at least three: %w",
			config.Name, err)
	}
	return s, nil
}

// find makes the stream if need be.
// NATS reserves a stream's size, so it is given one only where the account demands it.
func (s *natsStream) find(ctx context.Context, config jetstream.StreamConfig, maxBytes int64) (err error) {
	s.stream, err = s.js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s.stream, err = s.js.CreateStream(ctx, config)
	}
	if err == nil {
		config = s.stream.CachedInfo().Config
	}
	tooSmall := config.MaxBytes > 0 && config.MaxBytes < maxBytes
	if !tooSmall && !hasCode(err, errCodeMaxBytesRequired) {
		return err
	}
	config.MaxBytes, config.Discard = maxBytes, jetstream.DiscardNew
	if s.stream, err = s.js.CreateOrUpdateStream(ctx, config); err != nil {
		return fmt.Errorf("reserving %d bytes, which is twice the limit and a little more: %w", maxBytes, err)
	}
	return nil
}

func hasCode(err error, code jetstream.ErrorCode) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == code
}

func (s *natsStream) Close() error {
	s.js.Conn().Close()
	return nil
}

// subject is that of a value for piece 0.
func (s *natsStream) subject(k key, piece int) string {
	subject := s.root + string(k.bucket) + "." + strconv.FormatUint(k.number, 10)
	if k.entry > 0 {
		subject += "-" + strconv.FormatUint(uint64(k.entry), 10)
	}
	if piece > 0 {
		subject += "." + strconv.Itoa(piece)
	}
	return subject
}

// parse undoes subject.
func (s *natsStream) parse(subject string) (_ key, piece int) {
	name, rest, _ := strings.Cut(strings.TrimPrefix(subject, s.root), ".")
	numberText, pieceText, _ := strings.Cut(rest, ".")
	numberText, entryText, _ := strings.Cut(numberText, "-")
	number, _ := strconv.ParseUint(numberText, 10, 64)
	entry, _ := strconv.ParseUint(entryText, 10, 32)
	piece, _ = strconv.Atoi(pieceText)
	return key{bucket(name), number, uint32(entry)}, piece
}
