package broker

import (
	"context"
	"time"
)

// Finish repeats an attempt until it is done or ctx ends, and reports which. It is for
// brokers that cannot deliver a message again later, so that the consumer holds it meanwhile.
func Finish(ctx context.Context, try func(attempt int) (done bool, delay time.Duration)) bool {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		done, delay := try(attempt)
		if done {
			return true
		}
		select {
		case <-time.After(max(delay, 100*time.Millisecond)):
		case <-ctx.Done():
		}
	}
	return false
}
