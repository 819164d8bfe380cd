package keyed

import (
	"container/heap"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
)

const (
	// keyOverhead is what a key counts for beside its name and value. It bounds the index, which is in memory.
	keyOverhead = 1 << 10
	// inlineBytes is the largest value that is part of its record, and so stays in memory.
	inlineBytes = 512
)

// record is a row's, in format v1. Each write of a key makes a new row, and the one with the highest number counts.
type record struct {
	Keyspace api.Reference `json:"keyspace"`
	Key      string        `json:"key"`
	Version  int64         `json:"version"`
	Expires  time.Time     `json:"expires,omitzero"`
	Bytes    int           `json:"bytes"`
	// Value is absent if it is larger than inlineBytes, and is then the row's payload.
	Value []byte `json:"value,omitempty"`
}

func (r *record) inline() bool { return r.Bytes <= inlineBytes }

func (r *record) cost() int64 { return costOf(r.Key, r.Bytes) }

func costOf(key string, valueBytes int) int64 { return int64(keyOverhead + len(key) + valueBytes) }

// entry is a live key. It has a value of any size until that is on disk.
type entry struct {
	record
	number uint64
	// queued is its position among those that expire.
	queued int
}

// space is a keyspace's entries, in the order of their keys.
type space struct {
	entries []*entry
	bytes   int64
}

func (s space) search(key string) (at int, found bool) {
	return slices.BinarySearchFunc(s.entries, key, func(e *entry, key string) int { return strings.Compare(e.Key, key) })
}

// index has every key, and no empty keyspace.
type index struct {
	spaces   map[api.Reference]space
	bytes    int64
	expiring expiries
}

func (x *index) find(keyspace api.Reference, key string) *entry {
	s := x.spaces[keyspace]
	if at, found := s.search(key); found {
		return s.entries[at]
	}
	return nil
}

// put returns the entry that it has replaced, or nil.
func (x *index) put(e *entry) (old *entry) {
	s := x.spaces[e.Keyspace]
	if at, found := s.search(e.Key); found {
		old = s.entries[at]
		s.entries[at] = e
		x.uncount(&s, old)
	} else {
		s.entries = slices.Insert(s.entries, at, e)
	}
	s.bytes += e.cost()
	x.bytes += e.cost()
	x.spaces[e.Keyspace] = s
	if !e.Expires.IsZero() {
		heap.Push(&x.expiring, e)
	}
	return old
}

func (x *index) remove(e *entry) {
	s := x.spaces[e.Keyspace]
	at, _ := s.search(e.Key)
	s.entries = slices.Delete(s.entries, at, at+1)
	x.uncount(&s, e)
	x.spaces[e.Keyspace] = s
	if len(s.entries) == 0 {
		delete(x.spaces, e.Keyspace)
	}
}

func (x *index) uncount(s *space, e *entry) {
	s.bytes -= e.cost()
	x.bytes -= e.cost()
	if !e.Expires.IsZero() {
		heap.Remove(&x.expiring, e.queued)
	}
}

// expiries is a heap, with the entry that expires next at its top.
type expiries []*entry

func (q *expiries) Len() int           { return len(*q) }
func (q *expiries) Less(i, j int) bool { return (*q)[i].Expires.Before((*q)[j].Expires) }

func (q *expiries) Swap(i, j int) {
	all := *q
	all[i], all[j] = all[j], all[i]
	all[i].queued, all[j].queued = i, j
}

func (q *expiries) Push(e any) {
	e.(*entry).queued = len(*q)
	*q = append(*q, e.(*entry))
}

func (q *expiries) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	*q = slices.Delete(*q, last, last+1)
	return e
}
