package queue

import (
	"context"
	"sync"
	"time"
)

const (
	// tolerated is how many messages may fail in a row before the function is taken to be the cause.
	tolerated = 32
	// paceStep is what each further one adds to the wait before the next, up to a minute.
	paceStep = 250 * time.Millisecond
)

// pace holds back new messages while a function fails everything, so that an outage uses up the attempts of few.
// It still lets some through, since those that failed may all have been bad ones.
type pace struct {
	// notify is told when holding back begins and ends.
	notify func(slowed bool)
	turn   chan struct{} // Held by the message that is next.

	mu        sync.Mutex
	failed    int           // Messages, and not attempts, since the last success.
	recovered chan struct{} // Closed when holding back ends.
	// untilRelease ends when the function serves another version.
	untilRelease context.Context
	release      context.CancelFunc
}

func newPace(notify func(slowed bool)) *pace {
	p := &pace{notify: notify, turn: make(chan struct{}, 1), recovered: make(chan struct{})}
	p.untilRelease, p.release = context.WithCancel(context.Background())
	return p
}

func (p *pace) wait() (time.Duration, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(time.Duration(p.failed-tolerated+1)*paceStep, time.Minute), p.recovered
}

// admit returns once a new message may have its first attempt, or with false when ctx ends.
func (p *pace) admit(ctx context.Context) bool {
	if wait, _ := p.wait(); wait <= 0 {
		return true
	}
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return false
	}
	wait, recovered := p.wait()
	select {
	case <-time.After(wait):
	case <-recovered:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// fail counts a message whose first attempt has failed.
func (p *pace) fail() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed++
	if p.failed == tolerated {
		p.notify(true)
	}
}

func (p *pace) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failed >= tolerated {
		close(p.recovered)
		p.recovered = make(chan struct{})
		p.notify(false)
	}
	p.failed = 0
}

// version ends when the function serves another.
func (p *pace) version() context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.untilRelease
}

// released ends every wait, for a turn or for a retry.
func (p *pace) released() {
	p.reset()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.release()
	p.untilRelease, p.release = context.WithCancel(context.Background())
}
