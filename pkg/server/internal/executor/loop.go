package executor

import (
	"context"
	"errors"
	"sync"
)

var errStopped = errors.New("the executor is stopping")

// loop carries work to the goroutine that owns the executor's state.
type loop struct {
	ctx        context.Context
	background sync.WaitGroup // Run waits for these goroutines.
	ready      chan struct{}  // Closed once what exists has been adopted.
	stopped    chan struct{}

	mu     sync.Mutex
	work   []func()
	posted chan struct{}
}

// post queues work. It never blocks.
func (l *loop) post(work func()) {
	l.mu.Lock()
	l.work = append(l.work, work)
	l.mu.Unlock()
	select {
	case l.posted <- struct{}{}:
	default:
	}
}

// do is post that waits for the work. It fails if the executor has stopped.
// The work waits for the first table. A hold, for one, would otherwise keep its functions and routes out of that.
func (l *loop) do(work func()) error {
	select {
	case <-l.ready:
	case <-l.stopped:
		return errStopped
	}
	done := make(chan struct{})
	l.post(func() {
		defer close(done)
		work()
	})
	select {
	case <-done:
		return nil
	case <-l.stopped:
		return errStopped
	}
}

// start runs something slow in the background, and posts its result unless ctx has ended by then.
func (l *loop) start(ctx context.Context, slow func() error, done func(error)) {
	l.background.Go(func() {
		err := slow()
		l.post(func() {
			if ctx.Err() == nil {
				done(err)
			}
		})
	})
}

func (l *loop) runPosted() {
	l.mu.Lock()
	posted := l.work
	l.work = nil
	l.mu.Unlock()
	for _, work := range posted {
		work()
	}
}
