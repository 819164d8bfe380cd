package nats

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// connection is to a NATS server. Only a Cluster's reconnects, so that a trigger can report the outage.
type connection struct {
	js jetstream.JetStream
	// alive ends with the connection, and has the cause.
	alive   context.Context
	streams sync.Map // The subjects that are known to have a stream.
}

func connect(address string, options ...nats.Option) (*connection, error) {
	alive, lose := context.WithCancelCause(context.Background())
	conn, err := nats.Connect(address, append([]nats.Option{nats.Name("fission"), nats.NoReconnect(),
		// Without a handler the library prints to stderr. Each of these errors also fails a call.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
		nats.ClosedHandler(func(conn *nats.Conn) { lose(errors.Join(broker.ErrDisconnected, conn.LastError())) }),
	}, options...)...)
	if err != nil {
		lose(err)
		return nil, err
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(15*time.Second))
	return &connection{js: js, alive: alive}, err
}

// during is ctx, ended early and with the same cause if period ends.
func during(ctx, period context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(period, func() { cancel(context.Cause(period)) })
	return ctx, func() { stop(); cancel(nil) }
}

// jetStream is a Broker whose topics are subjects.
type jetStream struct {
	*connection
	prefix string
	// ensure creates the stream if there is none.
	ensure   streamFinder
	handlers sync.WaitGroup
	// receipts is nil on a server of the user's own.
	receipts *receipts
}

// streamFinder returns the stream that holds a subject.
type streamFinder func(ctx context.Context, subject string) (jetstream.Stream, error)

// streamName is short and of one letter case, as it becomes the name of a folder.
func streamName(subject string) string {
	sum := sha256.Sum256([]byte(subject))
	return fmt.Sprintf("fission-%x", sum[:10])
}

var errNoJetStream = errors.New("the server has no JetStream: start it with --jetstream")

func (j *jetStream) find(ctx context.Context, subject string) (jetstream.Stream, error) {
	name, err := j.js.StreamNameBySubject(ctx, subject)
	if errors.Is(err, nats.ErrNoResponders) {
		return nil, errNoJetStream
	}
	if err != nil {
		return nil, err
	}
	return j.js.Stream(ctx, name)
}

// send creates the topic's stream if there is none.
func (j *jetStream) send(ctx context.Context, topic string, message api.Message) error {
	err := j.publish(ctx, j.prefix+topic, message)
	if errors.Is(err, jetstream.ErrNoStreamResponse) { // The stream has been deleted.
		j.streams.Delete(j.prefix + topic)
		err = j.publish(ctx, j.prefix+topic, message)
	}
	if errors.Is(err, nats.ErrMaxPayload) || refused(err, server.JSStreamMessageExceedsMaximumErr) ||
		refused(err, server.JSStreamHeaderExceedsMaximumErr) {
		return fmt.Errorf("%w: %w", broker.ErrTooLarge, err)
	}
	if err != nil && j.alive.Err() != nil {
		return context.Cause(j.alive)
	}
	return err
}

func refused(err error, code server.ErrorIdentifier) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.ErrorCode == jetstream.ErrorCode(code)
}

func (j *jetStream) publish(ctx context.Context, subject string, message api.Message) error {
	if _, known := j.streams.Load(subject); !known {
		if _, err := j.ensure(ctx, subject); err != nil {
			return err
		}
		j.streams.Store(subject, true)
	}
	return j.store(ctx, subject, message)
}

// store never lets a message's own identifier keep it out, as that of its original in the same stream would.
func (j *jetStream) store(ctx context.Context, subject string, message api.Message) error {
	ack, err := j.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Header: nats.Header(message.Header), Data: message.Data})
	if err == nil && ack.Duplicate && !hasOurID(message.Header) {
		message.Header = withoutID(message.Header)
		return j.store(ctx, subject, message)
	}
	return err
}

func (j *jetStream) Read(ctx context.Context, topic string, follow bool) (iter.Seq2[api.Message, error], error) {
	subject := j.prefix + topic
	if follow {
		stream, err := j.ensure(ctx, subject)
		return j.read(ctx, stream, subject, 1, ^uint64(0)), err
	}
	stream, err := j.find(ctx, subject)
	var last *jetstream.RawStreamMsg
	if err == nil {
		last, err = stream.GetLastMsgForSubject(ctx, subject)
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) || errors.Is(err, jetstream.ErrMsgNotFound) {
		return func(func(api.Message, error) bool) {}, nil
	}
	if err != nil {
		return nil, err
	}
	return j.read(ctx, stream, subject, 1, last.Sequence), nil
}

func (j *jetStream) read(
	ctx context.Context, stream jetstream.Stream, subject string, first, last uint64,
) iter.Seq2[api.Message, error] {
	return func(yield func(api.Message, error) bool) {
		ctx, cancel := during(ctx, j.alive)
		defer cancel()
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
			FilterSubjects: []string{subject}, InactiveThreshold: 30 * time.Second, MaxResetAttempts: 2,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first,
		})
		var messages jetstream.MessagesContext
		if err == nil {
			messages, err = consumer.Messages(jetstream.PullMaxMessages(32))
		}
		if err != nil {
			yield(api.Message{}, err)
			return
		}
		defer messages.Stop()
		for {
			var message api.Message
			msg, err := messages.Next(jetstream.NextContext(ctx))
			if err == nil {
				message, _, err = decode(msg)
			}
			if !yield(message, err) || err != nil || message.Sequence >= last {
				return
			}
		}
	}
}
