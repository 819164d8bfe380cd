package durable

import (
	"container/heap"
	"encoding/json"
	"errors"
	"fmt"
	"hash/maphash"
	"sync"
	"time"
)

// Config has a queue's limits.
type Config struct {
	// Bytes bounds all items, and OwnerBytes those of one owner.
	Bytes, OwnerBytes int64
	// Headroom is the fraction of both limits that new items leave to those that grow.
	Headroom float64
	// Keep is how long an item stays once it has succeeded or been cancelled, unless its space is needed.
	Keep time.Duration
	// Workers is the most items of a group that run at once.
	Workers func(Group) int
}

// Queue holds items whose records are of type R.
type Queue[R Record] struct {
	place  Place
	config Config

	mu         sync.Mutex
	store      store // Nil until it has been opened.
	closed     bool
	next       *batch
	wake       chan struct{} // Tells the writer of next.
	stopped    chan struct{} // Closed when the writer has ended.
	runner     *runner[R]
	lastNumber uint64

	index     index
	groups    map[Group]*group
	groupByID map[uint32]*group
	lastGroup uint32
	owners    map[Owner]*owner
	total     usage
	// fresh has the records that may be newer than the store's.
	fresh map[slot]fresh[R]
	jobs  map[slot]*Job[R]
	// entries has the most that each journal may have in the store. Few queues have any, so it is not in the index.
	entries map[slot]uint32
}

type fresh[R Record] struct {
	record  R
	written *batch // Nil once the store has the last record that is meant for it.
	stored  bool   // The store has this very record.
}

type group struct {
	Group
	id      uint32
	owner   *owner
	counts  Counts
	waiting timeline
	timer   *time.Timer
	workers int
}

type owner struct {
	usage
	counts             Counts
	disposable, failed timeline
	groups             int
}

// New returns a queue. It opens its place when it is first used, which may fail once and work later.
func New[R Record](place Place, config Config) *Queue[R] {
	return &Queue[R]{place: place, config: config}
}

// lock takes q.mu unless it fails.
func (q *Queue[R]) lock() error {
	q.mu.Lock()
	if q.closed {
		q.mu.Unlock()
		return errors.New("the server is stopping")
	}
	if q.store != nil {
		return nil
	}
	if err := q.open(); err != nil {
		q.mu.Unlock()
		return fmt.Errorf("opening the queue in %s: %w", q.place.name, err)
	}
	return nil
}

func (q *Queue[R]) open() error {
	opened, err := q.place.open()
	if err != nil {
		return err
	}
	q.index, q.total = index{seed: maphash.MakeSeed()}, usage{}
	q.groups, q.groupByID, q.owners = map[Group]*group{}, map[uint32]*group{}, map[Owner]*owner{}
	q.fresh, q.jobs, q.entries = map[slot]fresh[R]{}, map[slot]*Job[R]{}, map[slot]uint32{}
	// Start from the clock, so that no new item meets the parts that a crash has left without a record.
	q.lastNumber = uint64(time.Now().UnixMicro())
	if err := opened.load(q.load); err != nil {
		q.index.release()
		q.groups, q.owners = nil, nil
		return errors.Join(err, opened.Close())
	}
	q.store, q.wake, q.stopped = opened, make(chan struct{}, 1), make(chan struct{})
	go q.writeBatches()
	for _, g := range q.groups {
		q.dispatch(g)
	}
	return nil
}

func (q *Queue[R]) load(number uint64, value []byte) error {
	var record R
	if err := json.Unmarshal(value, &record); err != nil {
		return fmt.Errorf("record %d: %w", number, err)
	}
	summary := record.Summary()
	for _, earlier := range q.index.candidates(byID, summary.ID) {
		if earlier.number == number { // The replica that was read was still catching up.
			q.forget(earlier.slot)
		}
	}
	s, err := q.index.insert(number, summary.ID, summary.Key)
	if err != nil {
		return err
	}
	q.lastNumber = max(q.lastNumber, number)
	q.enter(s, summary)
	return nil
}

// Close first stores what has been written. It is for when Run has returned.
func (q *Queue[R]) Close() error {
	q.mu.Lock()
	wasOpen := q.store != nil && !q.closed
	q.closed = true
	q.mu.Unlock()
	if !wasOpen {
		return nil
	}
	close(q.wake)
	<-q.stopped
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, g := range q.groups {
		g.stopTimer()
	}
	q.index.release()
	return q.store.Close()
}

// Counts counts the items of each group that has any.
func (q *Queue[R]) Counts(match func(Group) bool) (map[Group]Counts, error) {
	if err := q.lock(); err != nil {
		return nil, err
	}
	defer q.mu.Unlock()
	all := map[Group]Counts{}
	for name, g := range q.groups {
		if g.counts != (Counts{}) && match(name) {
			all[name] = g.counts
		}
	}
	return all, nil
}

// CountsOf counts the items of one owner.
func (q *Queue[R]) CountsOf(name Owner) (Counts, error) {
	if err := q.lock(); err != nil {
		return Counts{}, err
	}
	defer q.mu.Unlock()
	if o := q.owners[name]; o != nil {
		return o.counts, nil
	}
	return Counts{}, nil
}

// The rest of this file needs q.mu. It keeps the counts and the timelines in step with the entries.

// enter gives an entry the values of a summary.
func (q *Queue[R]) enter(s slot, summary Summary) *group {
	e, g := q.index.at(s), q.groupOf(summary.Group)
	e.group, e.state, e.at, e.bytes = g.id, summary.State, summary.At.UnixMicro(), uint32(summary.Bytes)
	e.version++
	if length := uint32(summary.Entries); length > q.entries[s] {
		q.entries[s] = length
	}
	q.count(g, e, 1)
	q.schedule(g, s)
	return g
}

// leave undoes enter.
func (q *Queue[R]) leave(s slot) *group {
	e := q.index.at(s)
	g := q.groupByID[e.group]
	if line := g.timeline(e.state); line != nil {
		line.remove(e)
	}
	q.count(g, e, -1)
	return g
}

// schedule puts an item in the timeline for its state, unless it is being added or run.
func (q *Queue[R]) schedule(g *group, s slot) {
	e := q.index.at(s)
	if line := g.timeline(e.state); line != nil && !e.adding && q.jobs[s] == nil {
		heap.Push(line, s)
	}
}

func (g *group) timeline(state State) *timeline {
	switch {
	case state.waits():
		return &g.waiting
	case state.disposable():
		return &g.owner.disposable
	case state == Failed:
		return &g.owner.failed
	}
	return nil
}

func (q *Queue[R]) count(g *group, e *entry, sign int) {
	g.counts[e.state] += sign
	g.owner.counts[e.state] += sign
	g.owner.add(e, sign)
	q.total.add(e, sign)
}

// set replaces an item's record in memory.
func (q *Queue[R]) set(s slot, record R, written *batch) {
	before := q.leave(s)
	q.fresh[s] = fresh[R]{record: record, written: written}
	after := q.enter(s, record.Summary())
	q.dropIfEmpty(before)
	q.dispatch(after)
}

// forget takes an item out of memory.
func (q *Queue[R]) forget(s slot) {
	q.interrupt(s)
	q.dropIfEmpty(q.leave(s))
	q.index.remove(s)
	delete(q.fresh, s)
	delete(q.entries, s)
}

func (q *Queue[R]) groupOf(name Group) *group {
	if g := q.groups[name]; g != nil {
		return g
	}
	o := q.owners[name.Owner]
	if o == nil {
		o = &owner{disposable: timeline{index: &q.index}, failed: timeline{index: &q.index}}
		q.owners[name.Owner] = o
	}
	o.groups++
	q.lastGroup++
	g := &group{Group: name, id: q.lastGroup, owner: o, waiting: timeline{index: &q.index}}
	q.groups[name], q.groupByID[g.id] = g, g
	return g
}

func (q *Queue[R]) dropIfEmpty(g *group) {
	if g.counts != (Counts{}) || g.workers > 0 {
		return
	}
	g.stopTimer()
	delete(q.groups, g.Group)
	delete(q.groupByID, g.id)
	g.owner.groups--
	if g.owner.groups == 0 {
		delete(q.owners, g.Owner)
	}
}
