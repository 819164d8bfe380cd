// Package async stores asynchronous calls and runs them, each at least once. The state of every call is in memory,
// and each change of it follows to disk. Requests and results are only on disk.
package async

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
)

// Calls holds the asynchronous calls of an installation.
type Calls struct {
	place  string // For errors.
	open   func() (storage, error)
	limits limits.Limits

	mu         sync.Mutex
	disk       *disk // Nil until it has been opened.
	runner     *runner
	byID       map[string]*call
	byKey      map[string]*call
	queues     map[owner]*queue
	bytes      int64
	lastNumber uint64
}

// record is what is stored of a call, besides its request and its result.
type record struct {
	api.AsyncCall
	// Key is the digest of an idempotency key and its scope.
	Key string `json:"key,omitempty"`
	// Depth counts the call's ancestors.
	Depth int `json:"depth,omitempty"`
	// Start is when it was first due, or last retried by hand. Its age counts from then.
	Start        time.Time `json:"start"`
	RequestBytes int64     `json:"requestBytes"`
	ResultBytes  int64     `json:"resultBytes,omitempty"`
}

type call struct {
	record
	number  uint64
	queue   *queue // Nil once the call has been removed.
	written *batch // Holds its latest change.
	timer   *time.Timer
	attempt *attempt // Set while a worker has it.
}

type attempt struct{ abort context.CancelFunc }

// owner is a function, or a queue trigger. Each has workers and room of its own, so that none holds back another.
type owner struct{ namespace, function, trigger string }

func (r *record) owner() owner {
	if r.Trigger != "" {
		return owner{namespace: r.Namespace, trigger: r.Trigger}
	}
	name, _, _ := strings.Cut(r.Function, "@")
	return owner{namespace: r.Namespace, function: name}
}

// queue is one owner's calls. Its lists may hold calls that have moved on since, so each is checked when it is taken.
type queue struct {
	due, disposable []*call
	workers         int
	bytes           int64
	states          map[api.CallState]int
}

// New keeps the calls in a file. They run while Run does.
func New(path string, bounds limits.Limits) *Calls {
	return &Calls{place: path, open: func() (storage, error) { return openBolt(path) }, limits: bounds.WithDefaults()}
}

// NewInCluster is New for calls that outlast this machine. Only one process at a time may use them.
func NewInCluster(cluster nats.Cluster, bounds limits.Limits) *Calls {
	return &Calls{
		place: "NATS", open: func() (storage, error) { return openNATS(cluster) }, limits: bounds.WithDefaults(),
		// Numbers that no earlier leader has come near keep its last writes, should they be late, off the calls of this one.
		lastNumber: uint64(time.Now().UnixMicro()),
	}
}

// lock takes c.mu unless it fails. It opens the file if need be, which may fail now and work later.
func (c *Calls) lock() error {
	c.mu.Lock()
	if c.disk != nil {
		return nil
	}
	if err := c.load(); err != nil {
		c.mu.Unlock()
		return fmt.Errorf("opening the asynchronous calls in %s: %w", c.place, err)
	}
	return nil
}

func (c *Calls) load() error {
	opened, err := c.open()
	if err != nil {
		return err
	}
	var stored []*call
	err = opened.each(states, func(number uint64, value []byte) error {
		stored = append(stored, &call{number: number})
		return json.Unmarshal(value, &stored[len(stored)-1].record)
	})
	if err != nil {
		_ = opened.Close()
		return err
	}
	c.disk, c.byID, c.byKey, c.queues = newDisk(opened), map[string]*call{}, map[string]*call{}, map[owner]*queue{}
	for _, found := range stored {
		c.lastNumber = max(c.lastNumber, found.number)
		c.insert(found)
		c.schedule(found)
	}
	return nil
}

// Close is for when Run has returned, and nothing accepts calls any more.
func (c *Calls) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.disk != nil {
		_ = c.disk.close() // Whoever needed a write to be on disk has been told its outcome.
	}
}

// The remaining methods of this file need c.mu.

func (c *Calls) queueOf(o owner) *queue {
	if c.queues[o] == nil {
		c.queues[o] = &queue{states: map[api.CallState]int{}}
	}
	return c.queues[o]
}

func (c *Calls) insert(added *call) {
	added.queue, c.byID[added.ID] = c.queueOf(added.owner()), added
	if added.Key != "" {
		c.byKey[added.Key] = added
	}
	c.count(added, 1)
}

func (c *Calls) count(counted *call, sign int) {
	bytes := int64(sign) * counted.size()
	counted.queue.states[counted.State] += sign
	counted.queue.bytes += bytes
	c.bytes += bytes
}

// change edits a call in memory, and keeps the counts right.
func (c *Calls) change(changed *call, edit func(*record)) {
	c.count(changed, -1)
	edit(&changed.record)
	c.count(changed, 1)
}

// save writes a call's record, in one transaction with the other writes.
func (c *Calls) save(saved *call, with ...write) *batch {
	value, _ := json.Marshal(saved.record)
	saved.written = c.disk.add(append(with, write{states, saved.number, value})...)
	return saved.written
}

func (c *Calls) remove(removed *call) *batch {
	removed.interrupt()
	c.count(removed, -1)
	removed.queue = nil
	delete(c.byID, removed.ID)
	if c.byKey[removed.Key] == removed {
		delete(c.byKey, removed.Key)
	}
	number := removed.number
	return c.disk.add(write{states, number, nil}, write{requests, number, nil}, write{results, number, nil})
}

// interrupt takes a call away from its timer or its worker.
func (c *call) interrupt() {
	if c.timer != nil {
		c.timer.Stop()
	}
	if c.attempt != nil {
		c.attempt.abort()
	}
	c.timer, c.attempt = nil, nil
}
