package executor

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/budget"
)

const (
	// burstGap is the longest pause between two starts of one burst.
	burstGap = 500 * time.Millisecond
	// maxPeak bounds the size that a pool grows to, however little memory a spare takes.
	maxPeak = 32
)

// peak is how many instances the callers of a pool's functions have recently needed started at once.
type peak struct {
	// reached[n] is the last time that a burst had more than n starts.
	reached []time.Time
	// burst counts the starts of the latest one, and ended is when the last of them did.
	burst int
	ended time.Time
}

// add takes in a start that a caller has waited for.
func (p *peak) add(began, now time.Time) {
	if began.Sub(p.ended) > burstGap {
		p.burst = 0
	}
	p.burst, p.ended = min(p.burst+1, maxPeak), now
	p.reached = markUpTo(p.reached, p.burst, now)
}

// markUpTo sets the first count times, and adds those that are missing.
func markUpTo(times []time.Time, count int, now time.Time) []time.Time {
	for n := range count {
		if n == len(times) {
			times = append(times, now)
		}
		times[n] = now
	}
	return times
}

// offers lists the spares that the pools' peaks call for, beyond their --poolsize.
func (ps pools) offers(memory driver.Memory, count *int, now time.Time) (offers []offer) {
	for key, p := range ps.byEnvironment {
		p.peak.reached = slices.DeleteFunc(p.peak.reached, func(at time.Time) bool { return now.Sub(at) >= ps.PoolIdle })
		if spare, measured := memory.Spares[key]; measured {
			p.spare = spare
		}
		if !p.grows() {
			continue
		}
		for n := p.environment.Spec.GenericInstances(); n < len(p.peak.reached); n++ {
			offers = append(offers, offer{
				Item:  budget.Item{Bytes: p.spare.Bytes, Saves: p.spare.Saves, Used: p.peak.reached[n]},
				count: count, planned: n >= p.size,
				drop: func() { p.peak.reached = p.peak.reached[:min(n, len(p.peak.reached))] },
			})
		}
	}
	return offers
}

func (p *pool) grows() bool {
	return p.size > 0 && p.environment.Spec.PoolGrows && p.spare.Bytes > 0
}

// resize has each pool hold its peak. It grows only after a burst, as its new spares would slow that down.
func (ps pools) resize(now time.Time) {
	for _, p := range ps.byEnvironment {
		if !p.grows() {
			continue
		}
		size := max(p.environment.Spec.GenericInstances(), len(p.peak.reached))
		if size < p.size || size > p.size && now.Sub(p.peak.ended) > 2*burstGap {
			p.size = size
			ps.Driver.KeepPool(p.environment, size)
		}
	}
}
