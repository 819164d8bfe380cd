package broker

import (
	"cmp"
	"context"
	"time"
)

// Finish repeats an attempt until it is done or ctx ends. It returns the last outcome, and the number of the attempt
// that is next. It is for brokers that cannot deliver a message again later, so that the consumer holds it meanwhile.
func Finish(ctx context.Context, attempt int, try func(attempt int) Outcome) (outcome Outcome, next int) {
	for ctx.Err() == nil {
		if outcome = try(attempt); outcome.Done {
			break
		}
		if outcome.Delay > 0 { // With none, the attempt was interrupted or never made.
			attempt++
		}
		select {
		case <-time.After(max(outcome.Delay, 100*time.Millisecond)):
		case <-cmp.Or(outcome.Sooner, ctx).Done():
		case <-ctx.Done():
		}
	}
	return outcome, attempt
}
