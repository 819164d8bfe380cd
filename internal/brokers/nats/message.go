package nats

import (
	"maps"
	"net/http"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"fission.local/fission/internal/brokers/broker"
	"fission.local/fission/pkg/server/api"
)

// ourIDPrefix begins the identifiers that we give to messages, which nobody else needs to see.
const ourIDPrefix = "fission-publish-"

func hasOurID(header http.Header) bool {
	return strings.HasPrefix(header.Get(jetstream.MsgIDHeader), ourIDPrefix)
}

// withoutControls drops the headers that JetStream reads as commands, such as one to empty the stream.
// The others keep their letter case.
func withoutControls(header map[string][]string) http.Header {
	kept := http.Header{}
	for name, values := range header {
		if !strings.HasPrefix(http.CanonicalHeaderKey(name), "Nats-") || name == jetstream.MsgIDHeader && !hasOurID(header) {
			kept[name] = values
		}
	}
	return kept
}

// publishable also drops what a restore has noted, which holds for that one message alone.
func publishable(header http.Header) http.Header {
	kept := withoutControls(header)
	maps.DeleteFunc(kept, func(name string, _ []string) bool {
		return strings.EqualFold(name, api.MessageDoneHeader) || strings.EqualFold(name, restoredHeader)
	})
	return kept
}

// withoutID moves a message's identifier to a header by which the server drops no duplicate.
func withoutID(header http.Header) http.Header {
	const plainName = "Message-Id"
	if id := header[jetstream.MsgIDHeader]; id != nil && header[plainName] == nil {
		header[plainName] = id
	}
	delete(header, jetstream.MsgIDHeader)
	return header
}

func withNotes(message api.Message, notes http.Header) api.Message {
	header := http.Header{}
	maps.Copy(header, message.Header)
	maps.DeleteFunc(header, func(name string, _ []string) bool { return broker.Replaces(notes, name) })
	maps.Copy(header, notes)
	message.Header = header
	return message
}

func decode(msg jetstream.Msg) (_ api.Message, attempt int, _ error) {
	metadata, err := msg.Metadata()
	if err != nil {
		return api.Message{}, 0, err
	}
	return api.Message{
		Sequence: metadata.Sequence.Stream, Time: metadata.Timestamp.UTC(),
		Header: withoutControls(msg.Headers()), Data: msg.Data(),
	}, int(metadata.NumDelivered), nil
}
