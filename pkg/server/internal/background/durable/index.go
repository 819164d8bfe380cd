package durable

import (
	"fmt"
	"hash/maphash"
	"iter"
	"syscall"
	"unsafe"
)

// slot is a position in the index. Zero is none.
type slot uint32

// ref names an item. Its slot may be given to another, but its number never is.
type ref struct {
	number uint64
	slot   slot
}

// The two names by which an item can be found.
const (
	byID = iota
	byKey
)

// entry is all that memory holds of an item at rest. It must have no pointer.
type entry struct {
	number uint64 // Zero if the slot is free.
	at     int64  // Summary.At, in microseconds.
	bytes  uint32
	group  uint32
	// position is in the item's timeline, from 1. It is 0 if the item is in none.
	position uint32
	// hash is that of the ID and of the Key, or 0. next is the following entry in the same chain.
	hash [2]uint32
	next [2]slot
	// version changes whenever the record does.
	version uint16
	state   State
	// adding is set until the item is on disk.
	adding bool
}

const pageEntries = 1 << 14

// index holds the entries, and finds them by the hash of a name. They are outside Go's heap, because the collector
// lets garbage grow to the size of what is live, which would double what each waiting item costs.
type index struct {
	pages  [][]entry
	mapped [][]byte
	last   slot // The highest that has been used.
	free   slot // The first of a list, linked by next[byID].
	count  int
	seed   maphash.Seed
	chains [2][]slot // The first entry of each chain. Their number is a power of two.
}

func (x *index) at(s slot) *entry { return &x.pages[s/pageEntries][s%pageEntries] }

func (x *index) refOf(s slot) ref { return ref{x.at(s).number, s} }

// find returns nil if the item has gone.
func (x *index) find(r ref) *entry {
	if r.slot > x.last || x.at(r.slot).number != r.number {
		return nil
	}
	return x.at(r.slot)
}

func (x *index) all() iter.Seq2[slot, *entry] {
	return func(yield func(slot, *entry) bool) {
		for s := slot(1); s <= x.last; s++ {
			if e := x.at(s); e.number != 0 && !yield(s, e) {
				return
			}
		}
	}
}

func (x *index) hash(name string) uint32 {
	if name == "" {
		return 0
	}
	return max(uint32(maphash.String(x.seed, name)), 1)
}

func (x *index) chain(by int, hash uint32) *slot {
	return &x.chains[by][hash&uint32(len(x.chains[by])-1)]
}

// candidates lists the items that may have a name. Only their records can tell.
func (x *index) candidates(by int, name string) (found []ref) {
	hash := x.hash(name)
	if hash == 0 || len(x.chains[by]) == 0 {
		return nil
	}
	for s := *x.chain(by, hash); s != 0; s = x.at(s).next[by] {
		if x.at(s).hash[by] == hash {
			found = append(found, x.refOf(s))
		}
	}
	return found
}

func (x *index) insert(number uint64, id, key string) (slot, error) {
	s, err := x.allocate()
	if err != nil {
		return 0, err
	}
	x.count++
	hashes := [2]uint32{x.hash(id), x.hash(key)}
	for by, hash := range hashes {
		if hash != 0 && x.count > len(x.chains[by]) {
			x.grow(by)
		}
	}
	*x.at(s) = entry{number: number, hash: hashes}
	x.link(byID, s)
	x.link(byKey, s)
	return s, nil
}

func (x *index) allocate() (slot, error) {
	if s := x.free; s != 0 {
		x.free = x.at(s).next[byID]
		return s, nil
	}
	if int(x.last)+1 >= len(x.pages)*pageEntries {
		memory, err := syscall.Mmap(-1, 0, pageEntries*int(unsafe.Sizeof(entry{})),
			syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		if err != nil {
			return 0, fmt.Errorf("getting memory for the index: %w", err)
		}
		x.mapped = append(x.mapped, memory)
		x.pages = append(x.pages, unsafe.Slice((*entry)(unsafe.Pointer(&memory[0])), pageEntries))
	}
	x.last++
	return x.last, nil
}

func (x *index) grow(by int) {
	size := 1024
	for size < x.count {
		size *= 2
	}
	x.chains[by] = make([]slot, size)
	for s := range x.all() {
		x.link(by, s)
	}
}

func (x *index) link(by int, s slot) {
	if e := x.at(s); e.hash[by] != 0 {
		first := x.chain(by, e.hash[by])
		e.next[by], *first = *first, s
	}
}

func (x *index) remove(s slot) {
	e := x.at(s)
	for by, hash := range e.hash {
		if hash == 0 {
			continue
		}
		link := x.chain(by, hash)
		for *link != s {
			link = &x.at(*link).next[by]
		}
		*link = e.next[by]
	}
	*e = entry{}
	e.next[byID], x.free = x.free, s
	x.count--
}

// release frees the memory, and leaves the index empty.
func (x *index) release() {
	for _, memory := range x.mapped {
		_ = syscall.Munmap(memory) // It fails only for memory that is not mapped.
	}
	*x = index{seed: x.seed}
}
