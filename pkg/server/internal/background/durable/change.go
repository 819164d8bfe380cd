package durable

import (
	"cmp"
	"container/heap"
	"encoding/json"
	"time"
)

// Update offers edit the record of each item that matches, and counts those that it has changed. One that is running is
// taken from its worker. It returns once the changes are on disk. edit must not use the queue, or make an item larger.
func (q *Queue[R]) Update(filter Filter, edit func(record *R) (changed bool)) (int, error) {
	var failure error
	count, err := q.apply(filter, func(item ref, record R) *batch {
		if !edit(&record) {
			return nil
		}
		value, err := json.Marshal(record)
		if err != nil {
			failure = err
			return nil
		}
		q.interrupt(item.slot)
		written := q.save(item, value, nil, nil)
		q.set(item.slot, record, written)
		return written
	})
	return count, cmp.Or(err, failure)
}

// Delete is Update for deleting the items that allow approves of.
func (q *Queue[R]) Delete(filter Filter, allow func(record R) bool) (int, error) {
	return q.apply(filter, func(item ref, record R) *batch {
		if !allow(record) {
			return nil
		}
		return q.remove(item.slot)
	})
}

// apply calls act with q.mu held, and act returns nil if it has left the item alone.
func (q *Queue[R]) apply(filter Filter, act func(item ref, record R) *batch) (count int, _ error) {
	steps, err := q.steps(filter, false)
	for ; err == nil && len(steps) > 0; steps = steps[1:] {
		var written *batch // The lock is held throughout a step, so it has only one.
		err = q.visit(steps[0], func(item ref, _ *entry, record R) {
			if !filter.matches(record.Summary()) {
				return
			}
			if b := act(item, record); b != nil {
				written = b
				count++
			}
		})
		err = cmp.Or(err, written.wait())
	}
	return count, err
}

// Hurry makes the Retrying items of some groups due by a time. It writes nothing, so a restart undoes it.
func (q *Queue[R]) Hurry(match func(Group) bool, by time.Time) error {
	if err := q.lock(); err != nil {
		return err
	}
	defer q.mu.Unlock()
	for _, g := range q.groups {
		if g.counts[Retrying] == 0 || !match(g.Group) {
			continue
		}
		for _, s := range g.waiting.slots {
			if e := q.index.at(s); e.state == Retrying {
				e.at = min(e.at, by.UnixMicro())
			}
		}
		heap.Init(&g.waiting)
		q.dispatch(g)
	}
	return nil
}
