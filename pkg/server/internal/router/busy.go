package router

import "time"

// LongestTimeout is that of the functions which have requests in flight or waiting, or zero if none has.
func (rt *Router) LongestTimeout() (longest time.Duration) {
	rt.mu.RLock()
	defer rt.mu.RUnlock()
	for _, f := range rt.functions {
		f.mu.Lock()
		if f.demand > 0 {
			longest = max(longest, f.entry.Timeout)
		}
		f.mu.Unlock()
	}
	return longest
}
