package durable

import (
	"errors"
	"fmt"
)

// batchItems and batchBytes bound what is read or written in one step of a long operation.
const (
	batchItems = 1000
	batchBytes = 4 << 20
)

// ErrNotStored marks a write that has failed.
var ErrNotStored = errors.New("the storage has failed")

// batch is the writes that share one sync: all that were made while the batch before was being synced.
type batch struct {
	writes []write
	// saved are the items whose records it has.
	saved []ref
	done  chan struct{}
	err   error
}

// wait returns once the batch is on disk. A nil one has been since the start.
func (b *batch) wait() error {
	if b == nil {
		return nil
	}
	<-b.done
	if b.err != nil {
		return fmt.Errorf("%w: %w", ErrNotStored, b.err)
	}
	return nil
}

// write needs q.mu, and an open queue.
func (q *Queue[R]) write(writes ...write) *batch {
	if q.next == nil {
		q.next = &batch{done: make(chan struct{})}
		q.wake <- struct{}{}
	}
	q.next.writes = append(q.next.writes, writes...)
	return q.next
}

// save writes a record after those of the item's other parts that are given, so that no crash leaves it without them.
func (q *Queue[R]) save(item ref, record, payload, result []byte) *batch {
	if len(payload) > 0 {
		q.write(write{payloads.of(item.number), payload})
	}
	if len(result) > 0 {
		q.write(write{results.of(item.number), result})
	}
	b := q.write(write{records.of(item.number), record})
	b.saved = append(b.saved, item)
	return b
}

// remove deletes the record first, for the same reason.
func (q *Queue[R]) remove(s slot) *batch {
	number, entries := q.index.at(s).number, q.entries[s]
	q.forget(s)
	b := q.write(write{key: records.of(number)}, write{key: payloads.of(number)}, write{key: results.of(number)})
	for ; entries > 0; entries-- {
		q.write(write{key: key{journals, number, entries}})
	}
	return b
}

func (q *Queue[R]) writeBatches() {
	defer close(q.stopped)
	for range q.wake {
		q.mu.Lock()
		b := q.next
		q.next = nil
		q.mu.Unlock()

		b.err = q.store.apply(b.writes)

		q.mu.Lock()
		for _, item := range b.saved {
			q.settle(item, b)
		}
		q.mu.Unlock()
		b.writes, b.saved = nil, nil
		close(b.done)
	}
}

// settle follows a write of an item's record. If a change has failed, memory keeps it until the next restart.
func (q *Queue[R]) settle(item ref, b *batch) {
	e := q.index.find(item)
	latest := q.fresh[item.slot]
	switch {
	case e == nil || latest.written != b:
		return
	case b.err != nil:
		if e.adding && !q.closed {
			q.remove(item.slot)
		}
		return
	case e.adding:
		q.leave(item.slot)
		e.adding = false
		q.dispatch(q.enter(item.slot, latest.record.Summary()))
	}
	if q.jobs[item.slot] == nil {
		delete(q.fresh, item.slot)
	} else {
		q.fresh[item.slot] = fresh[R]{record: latest.record, stored: !q.jobs[item.slot].shown}
	}
}
