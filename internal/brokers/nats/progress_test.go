package nats

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestProgressDoesNotTrustACountOfZero(t *testing.T) {
	topic := jetstream.StreamState{FirstSeq: 4, LastSeq: 10, Msgs: 7}
	at := func(sequence uint64) jetstream.SequenceInfo { return jetstream.SequenceInfo{Stream: sequence} }
	for name, c := range map[string]struct {
		consumer          jetstream.ConsumerInfo
		finished, waiting uint64
	}{
		"just made":           {jetstream.ConsumerInfo{Delivered: at(3)}, 3, 7},
		"made to start later": {jetstream.ConsumerInfo{Config: jetstream.ConsumerConfig{OptStartSeq: 9}}, 8, 2},
		"at work":             {jetstream.ConsumerInfo{Delivered: at(8), AckFloor: at(5), NumAckPending: 2}, 5, 4},
		"done":                {jetstream.ConsumerInfo{Delivered: at(10), AckFloor: at(10)}, 10, 0},
		"past the last look":  {jetstream.ConsumerInfo{Delivered: at(12), AckFloor: at(12)}, 10, 0},
	} {
		got := progressIn(topic, &c.consumer)
		if got.finished != c.finished || got.waiting != c.waiting {
			t.Errorf("%s: finished %d with %d waiting, want %d with %d", name, got.finished, got.waiting, c.finished, c.waiting)
		}
	}
}
