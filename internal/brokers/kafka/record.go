package kafka

import (
	"encoding/base64"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"fission.local/fission/pkg/server/api"
)

func decode(record *kgo.Record) api.Message {
	header := http.Header{}
	for _, field := range record.Headers {
		header[field.Key] = append(header[field.Key], string(field.Value)) // Kafka's names keep their case.
	}
	switch key := string(record.Key); {
	case record.Key == nil:
	case utf8.ValidString(key) && strings.TrimSpace(key) == key && !strings.ContainsFunc(key, unicode.IsControl):
		header.Set(api.MessageKeyHeader, key)
	default:
		header.Set(api.MessageBinaryKeyHeader, base64.StdEncoding.EncodeToString(record.Key))
	}
	if record.Value == nil {
		header.Set(api.MessageTombstoneHeader, "true")
	}
	return api.Message{
		Sequence: uint64(record.Offset), Partition: new(record.Partition), Time: record.Timestamp.UTC(),
		Header: header, Data: record.Value,
	}
}

func encode(topic string, message api.Message) *kgo.Record {
	record := &kgo.Record{Topic: topic, Value: append([]byte{}, message.Data...)}
	for _, name := range slices.Sorted(maps.Keys(message.Header)) {
		for _, value := range message.Header[name] {
			switch binary, err := base64.StdEncoding.DecodeString(value); {
			case name == api.MessageKeyHeader:
				record.Key = []byte(value)
			case name == api.MessageBinaryKeyHeader && err == nil:
				record.Key = binary
			case name == api.MessageTombstoneHeader && value == "true" && len(message.Data) == 0:
				record.Value = nil
			default:
				record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(value)})
			}
		}
	}
	return record
}
