package async

import (
	"bytes"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
)

// The buckets. Each is keyed by a call's number, so that new calls go at the end.
const (
	states   = "states"   // A record, as JSON.
	requests = "requests" // An HTTP/1.1 request, with its body.
	results  = "results"  // An api.CallResult, as JSON.
)

// disk writes in batches: whatever is added while one batch is being synced shares the next sync.
// The built-in broker syncs once for each message, which is why calls are not kept there.
type disk struct {
	db      *bolt.DB
	due     chan struct{}
	stopped chan struct{}

	mu     sync.Mutex
	next   *batch
	closed bool
}

type batch struct {
	writes []write
	done   chan struct{}
	err    error
}

// write with no value deletes.
type write struct {
	bucket string
	number uint64
	value  []byte
}

// wait returns once the batch is on disk. A nil one has been since the start.
func (b *batch) wait() error {
	if b == nil {
		return nil
	}
	<-b.done
	return b.err
}

func openDisk(path string) (*disk, error) {
	db, err := bolt.Open(path, 0o600,
		&bolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	d := &disk{db: db, due: make(chan struct{}, 1), stopped: make(chan struct{})}
	go d.run()
	return d, nil
}

func key(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

// add writes in the order of its calls.
func (d *disk) add(writes ...write) *batch {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		refused := &batch{done: make(chan struct{}), err: errors.New("the server is stopping")}
		close(refused.done)
		return refused
	}
	if d.next == nil {
		d.next = &batch{done: make(chan struct{})}
		d.due <- struct{}{}
	}
	d.next.writes = append(d.next.writes, writes...)
	return d.next
}

func (d *disk) run() {
	defer close(d.stopped)
	for range d.due {
		d.mu.Lock()
		b := d.next
		d.next = nil
		d.mu.Unlock()
		b.err = d.db.Update(func(tx *bolt.Tx) error { return apply(tx, b.writes) })
		b.writes = nil
		close(b.done)
	}
}

func apply(tx *bolt.Tx, writes []write) error {
	for _, w := range writes {
		bucket, err := tx.CreateBucketIfNotExists([]byte(w.bucket))
		if err != nil {
			return err
		}
		if bucket.FillPercent = 0.9; w.value == nil {
			err = bucket.Delete(key(w.number))
		} else {
			err = bucket.Put(key(w.number), w.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// get returns nil for what is not there.
func (d *disk) get(bucket string, number uint64) (value []byte, err error) {
	err = d.db.View(func(tx *bolt.Tx) error {
		if found := tx.Bucket([]byte(bucket)); found != nil {
			value = bytes.Clone(found.Get(key(number)))
		}
		return nil
	})
	return value, err
}

func (d *disk) each(bucket string, visit func(number uint64, value []byte) error) error {
	return d.db.View(func(tx *bolt.Tx) error {
		found := tx.Bucket([]byte(bucket))
		if found == nil {
			return nil
		}
		return found.ForEach(func(key, value []byte) error { return visit(binary.BigEndian.Uint64(key), value) })
	})
}

// close first writes what has been added.
func (d *disk) close() error {
	d.mu.Lock()
	if !d.closed {
		d.closed = true
		close(d.due)
	}
	d.mu.Unlock()
	<-d.stopped
	return d.db.Close()
}
