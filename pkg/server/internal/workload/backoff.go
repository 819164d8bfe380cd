package workload

import (
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// An instance that has lived for healthyAge was not part of a crash loop.
	healthyAge = 10 * time.Second
	// crashLoopAfter is how many early deaths in a row make a crash loop.
	crashLoopAfter = 3
)

// Backoff delays the starts of a version whose instances keep failing: by 0.25 s at first,
// doubling up to 10 s. The zero value allows a start at once; assign it to reset.
type Backoff struct {
	// RetryAt is the earliest time for the next start.
	RetryAt time.Time
	// Crashes counts the instances in a row that have died soon after starting.
	Crashes int
	delays  wait.Backoff
}

// Failed records a failed start, and returns the delay before the next.
func (b *Backoff) Failed(now time.Time) time.Duration {
	if b.delays.Duration == 0 {
		b.delays = wait.Backoff{Duration: 250 * time.Millisecond, Factor: 2, Cap: 10 * time.Second, Steps: math.MaxInt}
	}
	delay := b.delays.Step()
	b.RetryAt = now.Add(delay)
	return delay
}

// Crashed records the death of an instance, and returns the delay before the next start.
// There is none unless this is a crash loop.
func (b *Backoff) Crashed(started, now time.Time) time.Duration {
	if now.Sub(started) > healthyAge {
		*b = Backoff{}
	}
	b.Crashes++
	if !b.CrashLoop() {
		return 0
	}
	return b.Failed(now)
}

// CrashLoop reports whether instances keep dying soon after they start.
func (b *Backoff) CrashLoop() bool { return b.Crashes >= crashLoopAfter }
