package async

import (
	"errors"
	"sync"
)

// The buckets. Each is keyed by a call's number, so that new calls go at the end.
const (
	states   = "states"   // A record, as JSON.
	requests = "requests" // An HTTP/1.1 request, with its body.
	results  = "results"  // An api.CallResult, as JSON.
)

// storage is a file, or a NATS cluster.
type storage interface {
	apply(writes []write) error
	// get returns nil for what is not there.
	get(bucket string, number uint64) ([]byte, error)
	// each visits in the order of the numbers.
	each(bucket string, visit func(number uint64, value []byte) error) error
	maxValueBytes() int
	Close() error
}

// disk writes in batches: whatever is added while one batch is being synced shares the next sync.
type disk struct {
	storage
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

func newDisk(s storage) *disk {
	d := &disk{storage: s, due: make(chan struct{}, 1), stopped: make(chan struct{})}
	go d.run()
	return d
}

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
		b.err = d.apply(b.writes)
		b.writes = nil
		close(b.done)
	}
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
	return d.Close()
}
