package durable

import (
	"encoding/json"
	"errors"
	"slices"
)

// ErrGone is the error of Append for an item that has been deleted.
var ErrGone = errors.New("it has been deleted")

const shortEntry = 1 << 10

// Append replaces the record of an item that has been read, and its result unless that is nil. It stores an entry
// at the end of the journal, which the record's Summary must count. It returns once all that is on disk, and after an
// error the record is as it was. A worker keeps its hold on the item. Only one caller at a time may append to an item.
//
// With no space it returns a *FullError, unless the item succeeds or is cancelled, or fails with a short entry.
// So an item can always end.
func (q *Queue[R]) Append(item *Item[R], record R, entry, result []byte) error {
	summary := record.Summary()
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	if err := q.lock(); err != nil {
		return err
	}
	err = q.makeRoom(item.ref, summary)
	ends := summary.State.disposable() || summary.State == Failed && len(entry) <= shortEntry
	if errors.Is(err, ErrGone) || err != nil && !ends {
		q.mu.Unlock()
		return err
	}
	q.write(write{key{journals, item.number, uint32(summary.Entries)}, entry})
	written := q.save(item.ref, value, nil, result)
	q.set(item.slot, record, written)
	q.mu.Unlock()

	if err = written.wait(); err == nil {
		item.Record = record
		return nil
	}
	if q.lock() == nil {
		defer q.mu.Unlock()
		if q.index.find(item.ref) != nil {
			q.set(item.slot, item.Record, nil)
		}
	}
	return err
}

// makeRoom needs q.mu.
func (q *Queue[R]) makeRoom(item ref, summary Summary) error {
	e := q.index.find(item)
	if e == nil {
		return ErrGone
	}
	// While the item counts as running, it cannot be deleted for its own sake.
	g, state := q.leave(item.slot), e.state
	e.state = Running
	q.count(g, e, 1)
	err := q.freeSpace(summary.Group.Owner, summary.Bytes-int64(e.bytes), 0)
	q.count(g, e, -1)
	e.state = state
	q.count(g, e, 1)
	q.schedule(g, item.slot)
	return err
}

// Journal returns an item's entries after the first few. It ends before one that is missing, as after a crash in the
// middle of Append on a store without transactions.
func (q *Queue[R]) Journal(item Item[R], skip int) ([][]byte, error) {
	var keys []key
	for position := skip + 1; position <= item.Record.Summary().Entries; position++ {
		keys = append(keys, key{journals, item.number, uint32(position)})
	}
	entries, err := q.store.get(keys...)
	if missing := slices.IndexFunc(entries, func(entry []byte) bool { return entry == nil }); missing >= 0 {
		entries = entries[:missing]
	}
	return entries, err
}
