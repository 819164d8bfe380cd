package boltstore

import (
	"encoding/json"
	"strconv"

	"go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"fission.local/fission/pkg/server/api"
)

// pendingWrite waits for a transaction. Those that arrive while one is being synced share the next, and its sync.
type pendingWrite struct {
	change watch.EventType
	key    api.Key
	next   func(stored api.Object) (api.Object, error)

	// The outcome, which is read under Store.writing. Encoded is the object as it is stored now.
	done    bool
	encoded []byte
	err     error
}

// write commits what next makes of the stored object, which is nil only for watch.Added.
func (s *Store) write(
	change watch.EventType, key api.Key, next func(stored api.Object) (api.Object, error),
) (api.Object, error) {
	w := &pendingWrite{change: change, key: key, next: next}
	s.queueing.Lock()
	s.pending = append(s.pending, w)
	s.queueing.Unlock()

	s.writing.Lock()
	if !w.done {
		s.commitPending()
	}
	s.writing.Unlock()
	if w.err != nil {
		return nil, w.err
	}
	return decode(key.Kind, w.encoded)
}

func (s *Store) commitPending() {
	s.queueing.Lock()
	writes := s.pending
	s.pending = nil
	s.queueing.Unlock()

	events, err := s.commit(writes)
	for _, e := range events {
		s.history.add(e)
	}
	for _, w := range writes {
		w.done = true
		if err != nil {
			w.err = err
		}
	}
}

// commit fails for all the writes if the file does. A write that is refused affects no other.
func (s *Store) commit(writes []*pendingWrite) (events []event, _ error) {
	tx, err := s.db.Begin(true)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // After a commit it does nothing.
	meta := tx.Bucket(metaBucket)
	for _, w := range writes {
		version := meta.Sequence() + 1
		var changed bool
		if changed, w.err = w.apply(tx, version); changed && w.err == nil {
			events = append(events, event{version, w.change, w.key, w.encoded})
			if err := meta.SetSequence(version); err != nil {
				return nil, err
			}
		}
	}
	if len(events) == 0 {
		return nil, nil
	}
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	return events, nil
}

func (w *pendingWrite) apply(tx *bbolt.Tx, version uint64) (changed bool, _ error) {
	stored, err := read(tx, w.key)
	if err != nil && (w.change != watch.Added || !apierrors.IsNotFound(err)) {
		return false, err
	}
	obj, err := w.next(stored)
	if err != nil {
		return false, err
	}
	if changed = w.change != watch.Modified || !equality.Semantic.DeepEqual(obj, stored); changed {
		obj.SetResourceVersion(strconv.FormatUint(version, 10))
	}
	if w.encoded, err = json.Marshal(obj); err != nil || !changed {
		return false, err
	}
	bucket, name := tx.Bucket([]byte(w.key.Kind)), []byte(keyPrefix(w.key.Namespace)+w.key.Name)
	if w.change == watch.Deleted {
		return true, bucket.Delete(name)
	}
	return true, bucket.Put(name, w.encoded)
}
