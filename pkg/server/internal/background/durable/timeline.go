package durable

import "container/heap"

// timeline orders items by their time, and then by their arrival. It is a heap.
type timeline struct {
	index *index
	slots []slot
}

func (t *timeline) Len() int { return len(t.slots) }

func (t *timeline) Less(i, j int) bool {
	a, b := t.index.at(t.slots[i]), t.index.at(t.slots[j])
	return a.at < b.at || a.at == b.at && a.number < b.number
}

func (t *timeline) Swap(i, j int) {
	t.slots[i], t.slots[j] = t.slots[j], t.slots[i]
	t.index.at(t.slots[i]).position = uint32(i + 1)
	t.index.at(t.slots[j]).position = uint32(j + 1)
}

func (t *timeline) Push(item any) {
	t.slots = append(t.slots, item.(slot))
	t.index.at(item.(slot)).position = uint32(len(t.slots))
}

func (t *timeline) Pop() any {
	last := len(t.slots) - 1
	t.index.at(t.slots[last]).position = 0
	t.slots = t.slots[:last]
	return nil
}

// first is the earliest item. There must be one.
func (t *timeline) first() (slot, *entry) { return t.slots[0], t.index.at(t.slots[0]) }

func (t *timeline) remove(e *entry) {
	if e.position != 0 {
		heap.Remove(t, int(e.position-1))
	}
}
