package durable

import (
	"fmt"
	"time"
)

// maxItemBytes is well within what the index can count, and bbolt can store.
const maxItemBytes = 1 << 30

// FullError is a refusal for lack of space. Nothing was changed.
type FullError struct {
	// Limit is the one that was reached, in bytes. It is for all owners if Shared is set, and otherwise for one.
	Limit  int64
	Shared bool
	// TooLarge means that the item alone is over the limit.
	TooLarge bool
}

func (e *FullError) Error() string {
	return fmt.Sprintf("no room within the limit of %d bytes", e.Limit)
}

// usage is the space that some items take. Needed is the part of it that cannot be given to others.
type usage struct{ bytes, needed int64 }

func (u *usage) add(e *entry, sign int) {
	bytes := int64(sign) * int64(e.bytes)
	u.bytes += bytes
	if !e.state.disposable() || e.adding {
		u.needed += bytes
	}
}

// freeSpace lets an owner's items grow by a size. It deletes those that
// succeeded or were cancelled longest ago, if that is enough to leave a fraction of the limits. It needs q.mu.
func (q *Queue[R]) freeSpace(name Owner, size int64, headroom float64) error {
	within := func(limit int64) int64 { return limit - int64(float64(limit)*headroom) }
	o := q.owners[name]
	if o == nil {
		o = &owner{}
	}
	switch largest := min(within(q.config.OwnerBytes), maxItemBytes); {
	case size > largest:
		return &FullError{Limit: largest, TooLarge: true}
	case o.needed+size > within(q.config.OwnerBytes):
		return &FullError{Limit: within(q.config.OwnerBytes)}
	case q.total.needed+size > within(q.config.Bytes):
		return &FullError{Limit: within(q.config.Bytes), Shared: true}
	}
	for o.bytes+size > q.config.OwnerBytes && o.disposable.Len() > 0 { // One that a worker holds is not in the timeline.
		oldest, _ := o.disposable.first()
		q.remove(oldest)
	}
	if q.total.bytes+size <= q.config.Bytes {
		return nil
	}
	for _, other := range q.owners {
		for other.disposable.Len() > 0 {
			oldest, _ := other.disposable.first()
			q.remove(oldest)
			if q.total.bytes+size <= q.config.Bytes {
				return nil
			}
		}
	}
	return nil
}

// Trim deletes those of an owner's items that ended by a time, failed ones too, oldest first, until only keep are left.
func (q *Queue[R]) Trim(name Owner, keep int, by time.Time) error {
	for {
		if err := q.lock(); err != nil {
			return err
		}
		var written *batch
		if o := q.owners[name]; o != nil {
			written, _ = q.trim(&o.disposable, &o.failed, keep, by, batchItems)
		}
		q.mu.Unlock()
		if err := written.wait(); err != nil || written == nil {
			return err
		}
	}
}

// trim takes from two timelines as from one. It needs q.mu.
func (q *Queue[R]) trim(a, b *timeline, keep int, by time.Time, most int) (written *batch, count int) {
	for ; count < most && a.Len()+b.Len() > keep; count++ {
		if a.Len() == 0 || b.Len() > 0 && q.index.at(b.slots[0]).at < q.index.at(a.slots[0]).at {
			a, b = b, a
		}
		oldest, e := a.first()
		if e.at > by.UnixMicro() {
			break
		}
		written = q.remove(oldest)
	}
	return written, count
}

// expire deletes some of the items that have been kept for long enough, and reports whether more may be left.
func (q *Queue[R]) expire() (more bool, _ error) {
	if err := q.lock(); err != nil {
		return false, err
	}
	var written *batch
	left, before := batchItems, time.Now().Add(-q.config.Keep)
	for _, o := range q.owners {
		if b, count := q.trim(&o.disposable, &timeline{}, 0, before, left); count > 0 {
			written = b
			left -= count
		}
	}
	q.mu.Unlock()
	return left == 0, written.wait()
}
