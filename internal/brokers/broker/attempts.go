package broker

import "sync"

// Attempts remembers which attempt is next for the messages that were handed back to a server which does not count
// them. Equal messages share a key. The zero value is empty, and a nil one remembers nothing.
type Attempts struct {
	mu    sync.Mutex
	next  map[string][]int
	count int
}

// Remember forgets all once it has too many, which happens when other consumers finish what was handed back.
func (a *Attempts) Remember(key string, next int) {
	const limit = 4096
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.next == nil || a.count >= limit {
		a.next, a.count = map[string][]int{}, 0
	}
	a.next[key] = append(a.next[key], next)
	a.count++
}

// Recall returns what was remembered under a key, once, and otherwise 1.
func (a *Attempts) Recall(key string) int {
	if a == nil {
		return 1
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	known := a.next[key]
	if len(known) == 0 {
		return 1
	}
	a.next[key] = known[1:]
	if len(known) == 1 {
		delete(a.next, key)
	}
	a.count--
	return known[0]
}
