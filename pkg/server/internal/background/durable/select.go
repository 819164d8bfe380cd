package durable

import (
	"cmp"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"
)

// Filter selects items. Its zero value selects all.
type Filter struct {
	// ID selects one item, whatever the other fields say.
	ID    string
	Match func(Group, State) bool
	// Newest, unless it is 0, keeps only that many of the last to be added.
	Newest int
}

func (f Filter) matches(summary Summary) bool {
	if f.ID != "" {
		return summary.ID == f.ID
	}
	return f.Match == nil || f.Match(summary.Group, summary.State)
}

// Item is a copy of an item.
type Item[R Record] struct {
	Record R
	// At is that of the record's Summary, unless Hurry has brought it forward.
	At              time.Time
	Payload, Result []byte

	ref
	written *batch
}

// List yields the items that match, oldest first, without their payloads and results.
// An error is the last thing yielded.
func (q *Queue[R]) List(filter Filter) iter.Seq2[Item[R], error] { return q.items(filter, false) }

// Read is List with the payloads and results. It waits for each item's last change to be written.
func (q *Queue[R]) Read(filter Filter) iter.Seq2[Item[R], error] { return q.items(filter, true) }

func (q *Queue[R]) items(filter Filter, whole bool) iter.Seq2[Item[R], error] {
	return func(yield func(Item[R], error) bool) {
		steps, err := q.steps(filter, whole)
		for ; err == nil && len(steps) > 0; steps = steps[1:] {
			var items []Item[R]
			err = q.visit(steps[0], func(item ref, e *entry, record R) {
				if filter.matches(record.Summary()) {
					items = append(items, Item[R]{
						Record: record, At: time.UnixMicro(e.at).UTC(), ref: item, written: q.fresh[item.slot].written,
					})
				}
			})
			if err == nil && whole {
				items, err = q.complete(items)
			}
			for _, item := range items {
				if !yield(item, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Item[R]{}, err)
		}
	}
}

func (q *Queue[R]) complete(items []Item[R]) ([]Item[R], error) {
	var keys []key
	for _, item := range items {
		_ = item.written.wait() // The record in memory is true even if the disk is full.
		keys = append(keys, payloads.of(item.number), results.of(item.number))
	}
	values, err := q.store.get(keys...)
	if err != nil {
		return nil, err
	}
	for i := range items {
		items[i].Payload, items[i].Result = values[2*i], values[2*i+1]
	}
	return items, nil
}

// steps lists the items that may match, oldest first, in parts that are small enough to read at once.
func (q *Queue[R]) steps(filter Filter, whole bool) ([][]ref, error) {
	if err := q.lock(); err != nil {
		return nil, err
	}
	found, largest := q.matching(filter)
	q.mu.Unlock()
	slices.SortFunc(found, func(a, b ref) int { return cmp.Compare(a.number, b.number) })
	if filter.Newest > 0 && filter.ID == "" {
		found = found[max(len(found)-filter.Newest, 0):]
	}
	size := batchItems
	if whole {
		size = min(size, max(batchBytes/largest, 8))
	}
	return slices.Collect(slices.Chunk(found, size)), nil
}

// matching needs q.mu.
func (q *Queue[R]) matching(filter Filter) (found []ref, largestBytes int) {
	if filter.ID != "" {
		adding := func(item ref) bool { return q.index.at(item.slot).adding }
		return slices.DeleteFunc(q.index.candidates(byID, filter.ID), adding), 1
	}
	wanted, total := map[uint32]Counts{}, 0
	for _, g := range q.groups {
		counts := g.counts
		for state, count := range counts {
			if count > 0 && filter.Match != nil && !filter.Match(g.Group, State(state)) {
				counts[state] = 0
			}
			total += counts[state]
		}
		wanted[g.id] = counts
	}
	found, largestBytes = make([]ref, 0, total), 1
	for s, e := range q.index.all() {
		if len(found) == total {
			break
		}
		if wanted[e.group][e.state] > 0 && !e.adding {
			found = append(found, ref{e.number, s})
			largestBytes = max(largestBytes, int(e.bytes))
		}
	}
	return found, largestBytes
}

// stored is a record as it was read, when its entry had a version.
type stored[R Record] struct {
	record  R
	version uint16
	found   bool
}

// visit calls see, with q.mu held, for each of some items that still exists. It reads the store
// without the lock, and reads again the records that have changed meanwhile.
func (q *Queue[R]) visit(items []ref, see func(item ref, e *entry, record R)) error {
	read := map[uint64]stored[R]{}
	for {
		if err := q.lock(); err != nil {
			return err
		}
		var missing []key
		for _, item := range items {
			e := q.index.find(item)
			_, isFresh := q.fresh[item.slot]
			if earlier, wasRead := read[item.number]; e != nil && !isFresh && (!wasRead || earlier.version != e.version) {
				missing = append(missing, records.of(item.number))
				read[item.number] = stored[R]{version: e.version}
			}
		}
		if len(missing) == 0 {
			break
		}
		q.mu.Unlock()
		if err := q.readRecords(missing, read); err != nil {
			return err
		}
	}
	defer q.mu.Unlock()
	for _, item := range items {
		e := q.index.find(item)
		if latest, isFresh := q.fresh[item.slot]; e != nil && isFresh {
			see(item, e, latest.record)
		} else if e != nil && read[item.number].found {
			see(item, e, read[item.number].record)
		}
	}
	return nil
}

func (q *Queue[R]) readRecords(keys []key, into map[uint64]stored[R]) error {
	values, err := q.store.get(keys...)
	if err != nil {
		return err
	}
	for i, k := range keys {
		if values[i] == nil {
			continue
		}
		read := stored[R]{version: into[k.number].version, found: true}
		if err := json.Unmarshal(values[i], &read.record); err != nil {
			return fmt.Errorf("record %d: %w", k.number, err)
		}
		into[k.number] = read
	}
	return nil
}
