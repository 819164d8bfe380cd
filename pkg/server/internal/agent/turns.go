package agent

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"
)

// maxTurn keeps an interpreter that does not come up, as when its options preload slow code, from holding up others.
const maxTurn = 2 * time.Second

// turns lets the interpreters of a burst start a few at a time, in order. Started together they would share the
// processors, and every caller would wait for the last.
type turns chan struct{}

func newTurns() turns { return make(turns, 2*runtime.GOMAXPROCS(0)) }

// take returns when it is the caller's turn, or ctx has ended. A turn is over with done, or after maxTurn.
func (t turns) take(ctx context.Context) (done func()) {
	select {
	case t <- struct{}{}:
		done = sync.OnceFunc(func() { <-t })
		time.AfterFunc(maxTurn, done)
		return done
	case <-ctx.Done():
		return func() {}
	}
}

func (t turns) allTaken() bool { return len(t) == cap(t) }

// startInTurn starts an interpreter. Its turn is over once it is ready, so the function's own code delays nobody.
func (h *Host) startInTurn(ctx context.Context, environment string, launch launcher) (*Instance, error) {
	done := h.turns.take(ctx)
	if ctx.Err() != nil {
		done()
		return nil, fmt.Errorf("waiting for other functions to start: %w", context.Cause(ctx))
	}
	instance, err := h.start(environment, launch)
	if err != nil {
		done()
		return nil, err
	}
	go func() {
		defer done()
		select {
		case <-instance.ready:
		case <-instance.done:
		}
	}()
	return instance, nil
}
