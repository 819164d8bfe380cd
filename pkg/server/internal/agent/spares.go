package agent

import (
	"errors"
	"slices"
	"time"
)

const (
	// A new spare waits for loads to finish and their first requests to be answered, so that
	// it does not compete with the cold start that made it necessary.
	refillPause    = 50 * time.Millisecond
	maxRefillPause = time.Second

	minSpareBackoff = 250 * time.Millisecond
	maxSpareBackoff = 30 * time.Second
)

// keepSpares starts spares one after another, until the agent closes.
func (a *Agent) keepSpares() {
	backoff := minSpareBackoff
	for a.ctx.Err() == nil {
		if wake := a.wake.Next(); !a.lacksSpare() {
			select {
			case <-wake:
			case <-a.ctx.Done():
			}
			continue
		}
		a.giveWay()
		err := a.addSpare()
		a.mu.Lock()
		a.failure = err
		a.mu.Unlock()
		a.host.config.Changed()
		if err == nil {
			backoff = minSpareBackoff
			continue
		}
		a.sleep(backoff)
		backoff = min(2*backoff, maxSpareBackoff)
	}
}

func (a *Agent) lacksSpare() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.spares) < a.wanted
}

func (a *Agent) giveWay() {
	for deadline := time.Now().Add(maxRefillPause); a.host.loads.Load() > 0 && a.ctx.Err() == nil && time.Now().Before(deadline); {
		a.sleep(refillPause)
	}
}

func (a *Agent) sleep(pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-a.ctx.Done():
	}
}

// addSpare returns once a new spare is warm. A load may take it sooner.
func (a *Agent) addSpare() error {
	if !a.lacksSpare() {
		return nil
	}
	spare, err := a.startProcess(a.ctx, nil)
	if err != nil {
		return err
	}
	a.mu.Lock()
	a.spares = append(a.spares, spare)
	a.discardSpares(a.wanted)
	a.mu.Unlock()
	a.host.config.Changed()
	for {
		wake := a.wake.Next()
		if !slices.Contains(a.Spares(), spare) {
			return nil
		}
		select {
		case <-wake:
		case <-spare.ready:
			spare.atExit(func() { a.forgetSpare(spare) })
			return nil
		case <-spare.done:
			if a.forgetSpare(spare) {
				return errors.New(spare.output.explain("the runtime " + spare.ending))
			}
		}
	}
}

// forgetSpare reports whether the process was still a spare.
func (a *Agent) forgetSpare(spare *Instance) bool {
	a.mu.Lock()
	index := slices.Index(a.spares, spare)
	if index >= 0 {
		a.spares = slices.Delete(a.spares, index, index+1)
	}
	a.mu.Unlock()
	if index >= 0 {
		a.wake.Raise()
		a.host.config.Changed()
	}
	return index >= 0
}

// takeSpare returns nil if there is none.
func (a *Agent) takeSpare() *Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.spares) == 0 {
		return nil
	}
	spare := a.spares[0]
	a.spares = a.spares[1:]
	a.wake.Raise()
	return spare
}

// DiscardSpare ends the spare of that name, if there is one. Another takes its place.
func (a *Agent) DiscardSpare(name string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	index := slices.IndexFunc(a.spares, func(spare *Instance) bool { return spare.Name == name })
	if index >= 0 {
		a.spares[index].group.Kill()
		a.spares = slices.Delete(a.spares, index, index+1)
		a.wake.Raise()
	}
	return index >= 0
}
