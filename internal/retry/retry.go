// Package retry repeats an attempt while something is away.
package retry

import (
	"context"
	"time"
)

// Patient is the longest pause for work that nobody is waiting for.
const Patient = 3 * time.Second

// Until calls attempt until it is done or ctx ends, and reports which. The pauses
// between attempts grow to longest, and are short again after an attempt that ran for long.
func Until(ctx context.Context, longest time.Duration, attempt func() (done bool)) bool {
	const shortest = 50 * time.Millisecond
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		if attempt() {
			return true
		}
		if time.Since(began) > longest {
			pause = shortest
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return false
		}
	}
}

// For is Until an attempt succeeds. After the timeout it returns the last attempt's error.
func For(ctx context.Context, longest, timeout time.Duration, attempt func(context.Context) error) (last error) {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done := Until(limited, longest, func() bool {
		last = attempt(limited)
		return last == nil
	})
	if !done && ctx.Err() != nil {
		return ctx.Err()
	}
	return last
}
