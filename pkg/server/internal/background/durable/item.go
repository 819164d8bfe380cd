// Package durable is a queue of work that outlasts a crash, in a file or in a NATS cluster. It hands each item to a
// worker at least once, and deletes none that is unfinished or has failed: when it has no space, it refuses.
//
// An item is a small record, which the queue's user defines, a payload, and perhaps a result and a journal. All are in
// the store. Memory holds an index of a few dozen bytes for each item, and the records that are being written or run.
package durable

import "time"

// Record is the part of an item that changes. It is stored as JSON, and passed by value.
type Record interface{ Summary() Summary }

// Summary is what the queue needs to know of a record.
type Summary struct {
	// ID and Key never change. No two items have the same ID, or the same Key unless that is empty.
	ID, Key string
	Group   Group
	State   State
	// At is when a waiting item is due, or when a finished one finished.
	At time.Time
	// Bytes is what the item counts for against the limits, with its payload and its result.
	Bytes int64
	// Entries is the length of the item's journal.
	Entries int
}

// Owner has a share of the space, so that no other can take it all.
type Owner struct{ Namespace, Kind, Name string }

// Group is the items of an owner that go to one target. It has workers of its own, so no other holds it back.
type Group struct {
	Owner
	Target string
}

// State is a stage in an item's life.
type State uint8

// The values of State.
const (
	Waiting State = iota
	// Retrying is Waiting after a failure. Hurry ends such a wait.
	Retrying
	// Running is never stored. After a restart, the item is as it was before.
	Running
	Paused
	Failed
	// Succeeded and Cancelled are the only states in which the queue deletes an item by itself.
	Succeeded
	Cancelled
	stateCount
)

func (s State) waits() bool      { return s == Waiting || s == Retrying }
func (s State) disposable() bool { return s == Succeeded || s == Cancelled }

// Counts has the number of items in each State.
type Counts [stateCount]int

// Unfinished counts the items that wait, run or are paused.
func (c Counts) Unfinished() int { return c[Waiting] + c[Retrying] + c[Running] + c[Paused] }
