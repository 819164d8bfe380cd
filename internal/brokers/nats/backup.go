package nats

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

const (
	// restoredHeader has the origin and the sequence that a message had in its dump.
	restoredHeader = "X-Fission-Restored"
	// restoredMark, followed by an origin, is the key of a stream's metadata for the last sequence restored from there.
	restoredMark = "fission.io/restored-"
)

// Export emits each message that a reader still wants, of a namespace or of all if it is "".
func (b *Builtin) Export(ctx context.Context, name string, emit func(api.QueueRecord) error) error {
	if _, err := os.Stat(b.storeDir()); b.Cluster == nil && errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return b.eachTopic(ctx, name, func(n *namespace, topic string, info *jetstream.StreamInfo) error {
		return n.export(ctx, topic, info, emit)
	})
}

func (n *namespace) export(
	ctx context.Context, topic string, info *jetstream.StreamInfo, emit func(api.QueueRecord) error,
) error {
	readers, state := n.builtin.Readers(n.name, topic), info.State
	floors, outOfTurn, lowest := make([]uint64, len(readers)), make([]map[uint64]bool, len(readers)), state.LastSeq
	for i, reader := range readers {
		progress, err := n.progressOf(ctx, topic, reader, state)
		if err != nil {
			return err
		}
		floors[i], outOfTurn[i] = progress.finished, n.receipts.of(progress.consumer)
		lowest = min(lowest, progress.finished)
	}
	if state.Msgs == 0 || lowest >= state.LastSeq {
		return nil
	}
	stream, err := n.js.Stream(ctx, info.Config.Name)
	if err != nil {
		return err
	}
	for message, err := range n.read(ctx, stream, n.prefix+topic, lowest+1, state.LastSeq) {
		if err != nil {
			return err
		}
		record := api.QueueRecord{Namespace: n.name, Topic: topic, Origin: originOf(info), Message: &message}
		for i, reader := range readers {
			if message.Sequence <= floors[i] || outOfTurn[i][message.Sequence] || !reader.Wants(message) {
				record.Done = append(record.Done, reader.Trigger)
			}
		}
		if len(record.Done) == len(readers) {
			continue
		}
		message.Header = publishable(message.Header)
		if err := emit(record); err != nil {
			return err
		}
	}
	return nil
}

// Importer takes in the messages that one topic had in a dump, oldest first. Only one may be open for a topic.
type Importer struct {
	n             *namespace
	topic, origin string
	// last is the highest of the dump's sequences that the topic has had.
	last uint64
}

// Import opens a topic for the records of an origin.
func (b *Builtin) Import(ctx context.Context, namespace, topic, origin string) (*Importer, error) {
	n, err := b.open(namespace)
	if err != nil {
		return nil, err
	}
	stream, err := n.ensure(ctx, n.prefix+topic)
	if err != nil {
		return nil, err
	}
	info, i := stream.CachedInfo(), &Importer{n: n, topic: topic, origin: origin}
	if origin == originOf(info) { // The dump was made from this very topic.
		i.last = info.State.LastSeq
		return i, nil
	}
	for _, reader := range b.Readers(namespace, topic) { // One that takes only new messages must take these.
		if err := n.Subscribe(ctx, reader.Subscription); err != nil {
			return nil, err
		}
	}
	i.last, _ = strconv.ParseUint(info.Config.Metadata[restoredMark+origin], 10, 64)
	if info.State.Msgs == 0 {
		return i, nil
	}
	// An import that was cut short has left no mark, but its messages tell.
	for message, err := range n.read(ctx, stream, n.prefix+topic, 1, info.State.LastSeq) {
		if err != nil {
			return nil, err
		}
		if text, same := strings.CutPrefix(message.Header.Get(restoredHeader), origin+" "); same {
			sequence, _ := strconv.ParseUint(text, 10, 64)
			i.last = max(i.last, sequence)
		}
	}
	return i, nil
}

// Add reports whether the record's message was new.
func (i *Importer) Add(ctx context.Context, record api.QueueRecord) (bool, error) {
	if record.Message.Sequence <= i.last {
		return false, nil
	}
	message := api.Message{Header: withoutID(publishable(record.Message.Header)), Data: record.Message.Data}
	message.Header.Set(restoredHeader, fmt.Sprint(i.origin, " ", record.Message.Sequence))
	if len(record.Done) > 0 {
		message.Header.Set(api.MessageDoneHeader, strings.Join(record.Done, " "))
	}
	err := i.n.put(ctx, i.topic, message)
	if errors.Is(err, broker.ErrFull) {
		// A topic that was full must fit again, although its messages have gained headers.
		gained := uint64(256 + len(message.Header.Get(api.MessageDoneHeader)))
		err = i.update(ctx, func(info *jetstream.StreamInfo) {
			info.Config.MaxBytes = max(info.Config.MaxBytes, i.n.builtin.Limits.TopicBytes+int64((info.State.Msgs+1)*gained))
		})
		if err == nil {
			err = i.n.put(ctx, i.topic, message)
		}
	}
	if err != nil {
		return false, err
	}
	i.last = record.Message.Sequence
	return true, nil
}

// Close marks the topic, so that no message is taken in again once it has been finished and deleted.
func (i *Importer) Close(ctx context.Context) error {
	return i.update(ctx, func(info *jetstream.StreamInfo) {
		if info.Config.Metadata == nil {
			info.Config.Metadata = map[string]string{}
		}
		info.Config.Metadata[restoredMark+i.origin] = strconv.FormatUint(i.last, 10)
	})
}

func (i *Importer) update(ctx context.Context, change func(info *jetstream.StreamInfo)) error {
	i.n.builtin.resizing.Lock()
	defer i.n.builtin.resizing.Unlock()
	stream, err := i.n.js.Stream(ctx, streamName(i.n.prefix+i.topic))
	if err != nil {
		return err
	}
	change(stream.CachedInfo())
	_, err = i.n.js.UpdateStream(ctx, stream.CachedInfo().Config)
	return err
}
