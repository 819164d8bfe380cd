package nats

import (
	"maps"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// receipts are the messages that consumers have finished out of turn. The server tells only the first that is
// unfinished, so without them one message that waits for a retry would put all later ones into a dump.
// They are in memory, as to forget one only repeats a message. A nil one keeps none.
type receipts struct {
	mu         sync.Mutex
	byConsumer map[string]*consumerReceipts
}

type consumerReceipts struct {
	created   time.Time // A consumer that is made anew may be on a new stream, with other sequences.
	sequences map[uint64]bool
}

// with runs use under the lock.
func (r *receipts) with(consumer *jetstream.ConsumerInfo, use func(sequences map[uint64]bool)) {
	if r == nil || consumer == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byConsumer == nil {
		r.byConsumer = map[string]*consumerReceipts{}
	}
	own := r.byConsumer[consumer.Name]
	if own == nil || !own.created.Equal(consumer.Created) {
		own = &consumerReceipts{consumer.Created, map[uint64]bool{}}
		r.byConsumer[consumer.Name] = own
	}
	use(own.sequences)
}

func (r *receipts) add(consumer *jetstream.ConsumerInfo, sequence uint64) {
	r.with(consumer, func(sequences map[uint64]bool) { sequences[sequence] = true })
}

func (r *receipts) of(consumer *jetstream.ConsumerInfo) (finished map[uint64]bool) {
	r.with(consumer, func(sequences map[uint64]bool) { finished = maps.Clone(sequences) })
	return finished
}

// prune drops those that the server knows of.
func (r *receipts) prune(consumer *jetstream.ConsumerInfo) {
	first := firstUnfinished(consumer)
	r.with(consumer, func(sequences map[uint64]bool) {
		maps.DeleteFunc(sequences, func(sequence uint64, _ bool) bool { return sequence < first })
	})
}

func (r *receipts) forget(consumer string) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byConsumer, consumer)
}
