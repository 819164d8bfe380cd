package durable

import (
	"encoding/json"
	"slices"
)

// Receipt is for an item that may still be on its way to the disk.
type Receipt[R Record] struct {
	// Record is that of the earlier item if Repeat is set, which means that one has the same ID or Key.
	Record  R
	Repeat  bool
	written *batch
}

// Wait returns nil once the item is on disk, and only from then on can it be found or run.
// After an error it is as if it had not been added, though a crash just then may keep it.
func (r Receipt[R]) Wait() error { return r.written.wait() }

// Add begins to store an item, which rarely has a result yet. With no space it returns a *FullError.
func (q *Queue[R]) Add(record R, payload, result []byte) (Receipt[R], error) {
	summary := record.Summary()
	value, err := json.Marshal(record)
	if err != nil {
		return Receipt[R]{}, err
	}
	var others []ref
	for {
		if err := q.lock(); err != nil {
			return Receipt[R]{}, err
		}
		candidates := append(q.index.candidates(byID, summary.ID), q.index.candidates(byKey, summary.Key)...)
		candidates = slices.DeleteFunc(candidates, func(item ref) bool { return slices.Contains(others, item) })
		if len(candidates) == 0 {
			written, err := q.insert(record, summary, value, payload, result)
			q.mu.Unlock()
			return Receipt[R]{Record: record, written: written}, err
		}
		q.mu.Unlock()
		if earlier, err := q.firstLike(summary, candidates); err != nil || earlier.Repeat {
			return earlier, err
		}
		others = append(others, candidates...)
	}
}

func (q *Queue[R]) firstLike(summary Summary, candidates []ref) (first Receipt[R], _ error) {
	err := q.visit(candidates, func(item ref, e *entry, record R) {
		other := record.Summary()
		if first.Repeat || other.ID != summary.ID && (summary.Key == "" || other.Key != summary.Key) {
			return
		}
		first = Receipt[R]{Record: record, Repeat: true}
		if e.adding {
			first.written = q.fresh[item.slot].written
		}
	})
	return first, err
}

// insert needs q.mu.
func (q *Queue[R]) insert(record R, summary Summary, value, payload, result []byte) (*batch, error) {
	if err := q.freeSpace(summary.Group.Owner, summary.Bytes, q.config.Headroom); err != nil {
		return nil, err
	}
	q.lastNumber++
	s, err := q.index.insert(q.lastNumber, summary.ID, summary.Key)
	if err != nil {
		return nil, err
	}
	q.index.at(s).adding = true
	q.enter(s, summary)
	written := q.save(q.index.refOf(s), value, payload, result)
	q.fresh[s] = fresh[R]{record: record, written: written}
	return written, nil
}
