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
// succeeded or were cancelled longest ago, if that is enough. It needs q.mu.
func (q *Queue[R]) freeSpace(name Owner, size int64) error {
	o := q.owners[name]
	if o == nil {
		o = &owner{}
	}
	switch largest := min(q.config.OwnerBytes, maxItemBytes); {
	case size > largest:
		return &FullError{Limit: largest, TooLarge: true}
	case o.needed+size > q.config.OwnerBytes:
		return &FullError{Limit: q.config.OwnerBytes}
	case q.total.needed+size > q.config.Bytes:
		return &FullError{Limit: q.config.Bytes, Shared: true}
	}
	for o.bytes+size > q.config.OwnerBytes {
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

// expire deletes some of the items that have been kept for long enough, and reports whether more may be left.
func (q *Queue[R]) expire() (more bool, _ error) {
	if err := q.lock(); err != nil {
		return false, err
	}
	var written *batch
	left, before := batchItems, time.Now().Add(-q.config.Keep).UnixMicro()
	for _, o := range q.owners {
		for ; left > 0 && o.disposable.Len() > 0; left-- {
			oldest, e := o.disposable.first()
			if e.at > before {
				break
			}
			written = q.remove(oldest)
		}
	}
	q.mu.Unlock()
	return left == 0, written.wait()
}
