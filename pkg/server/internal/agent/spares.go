package agent

import (
	"errors"
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/workload"
)

const (
	// A new spare waits for loads to finish and their first requests to be answered, so that
	// it does not compete with the cold start that made it necessary.
	refillPause    = 50 * time.Millisecond
	maxRefillPause = time.Second
)

// keepSpares starts spares one after another, until the agent closes.
func (a *Agent) keepSpares() {
	var backoff workload.Backoff
	for a.ctx.Err() == nil {
		if wake := a.wake.Next(); !a.lacksSpare() {
			select {
			case <-wake:
			case <-a.ctx.Done():
			}
			continue
		}
		a.awaitLoads()
		err := a.addSpare()
		a.mu.Lock()
		a.failure = err
		a.mu.Unlock()
		a.host.config.Changed()
		if err == nil {
			backoff = workload.Backoff{}
		} else {
			a.sleep(backoff.Failed(time.Now()))
		}
	}
}

func (a *Agent) lacksSpare() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.spares) < a.wanted
}

func (a *Agent) awaitLoads() {
	for began := time.Now(); a.host.loads.Load() > 0 && a.ctx.Err() == nil && time.Since(began) < maxRefillPause; {
		if a.host.turns.allTaken() { // In a burst, a spare would only delay the processes that callers wait for.
			began = time.Now()
		}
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
	spare, err := a.startSpare()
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

func (a *Agent) startSpare() (spare *Instance, err error) {
	empty, remove, err := a.host.newSpareFolders()
	if err == nil {
		spare, err = a.startProcess(a.ctx, nil, empty)
	}
	if err != nil {
		remove()
		return nil, err
	}
	spare.folders = empty
	spare.atExit(remove)
	return spare, nil
}

// removeSpare takes the spare of that name off the list, so that another starts. It returns nil if there is none.
func (a *Agent) removeSpare(name string) *Instance {
	a.mu.Lock()
	defer a.mu.Unlock()
	index := slices.IndexFunc(a.spares, func(spare *Instance) bool { return spare.Name == name })
	if index < 0 {
		return nil
	}
	spare := a.spares[index]
	a.spares = slices.Delete(a.spares, index, index+1)
	a.wake.Raise()
	return spare
}

// forgetSpare reports whether the process was still a spare.
func (a *Agent) forgetSpare(spare *Instance) bool {
	found := a.removeSpare(spare.Name) != nil
	if found {
		a.host.config.Changed()
	}
	return found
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
	spare := a.removeSpare(name)
	if spare != nil {
		spare.group.Kill()
	}
	return spare != nil
}
