// Package budget chooses what is worth its memory, among the things that are only kept to spare a later start.
package budget

import (
	"cmp"
	"slices"
	"time"
)

// Item is one thing that could be kept.
type Item struct {
	// Bytes is positive.
	Bytes int64
	// Saves is the start time that a caller is spared.
	Saves time.Duration
	Used  time.Time
}

func (i Item) worth() float64 { return float64(i.Saves) / float64(i.Bytes) }

// Limit is how many bytes may be kept, given how many are and how many the machine has free. At least half of what
// would be free without them stays free.
func Limit(setting, kept, free int64) int64 { return min(setting, kept/2+free/2) }

// Fit says which items to keep within a limit. What saves the least time for each byte goes first, and of equals the
// one unused for longest. An item that is too large for the room left does not take smaller ones with it.
func Fit(items []Item, limit int64) (keep []bool) {
	order := make([]int, len(items))
	for n := range order {
		order[n] = n
	}
	slices.SortStableFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(items[b].worth(), items[a].worth()), items[b].Used.Compare(items[a].Used))
	})
	keep = make([]bool, len(items))
	for _, n := range order {
		if items[n].Bytes <= limit {
			keep[n] = true
			limit -= items[n].Bytes
		}
	}
	return keep
}
