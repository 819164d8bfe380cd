package process

import (
	"context"
	"errors"
	"fmt"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
)

const (
	maxStartsAtOnce = 8
	// Calls wait out a shorter backoff after a crash, and are refused during a longer one.
	reportedBackoff = 2 * time.Second
)

// replicaSet is the replicas of one version of a function. The driver's mutex guards it.
type replicaSet struct {
	load     *driver.Load
	count    int
	running  map[*instance]struct{}
	starting int
	ctx      context.Context // ends when the set is replaced or dropped
	cancel   context.CancelFunc

	backoff  driver.Backoff
	failures int
	restarts int
	cause    string // of the last failure
	failedAt time.Time
	waiting  *time.Timer // set during a backoff
}

// KeepReplicas implements driver.Driver.
func (d *Driver) KeepReplicas(desired driver.Replicas) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range desired.Shed {
		d.stop(d.instances[id])
	}
	key := desired.Load.Key
	set := d.replicas[key]
	if set == nil || set.load.Version != desired.Load.Version {
		d.dropReplicas(key)
		set = &replicaSet{running: map[*instance]struct{}{}}
		set.ctx, set.cancel = context.WithCancel(d.ctx)
		d.replicas[key] = set
		d.takeOver(set, desired.Load)
	}
	set.load, set.count = desired.Load, desired.Count
	if set.count == 0 && len(set.running) == 0 {
		d.dropReplicas(key)
	}
	d.fill(set)
}

// takeOver finds the replicas of a version that has come back before they were stopped.
func (d *Driver) takeOver(set *replicaSet, load *driver.Load) {
	for _, i := range d.instances {
		if i.set != nil && i.Function == load.Key && i.Version == load.Version {
			i.set, set.running[i] = set, struct{}{}
		}
	}
}

// DropReplicas implements driver.Driver.
func (d *Driver) DropReplicas(function driver.Key) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if set := d.replicas[function]; set != nil {
		d.dropReplicas(function)
		for unreported := range set.running {
			d.observer.Leaving(unreported.ID)
		}
	}
}

func (d *Driver) dropReplicas(key driver.Key) {
	if set := d.replicas[key]; set != nil {
		set.cancel()
		delete(d.replicas, key)
		d.observer.PodsChanged()
	}
}

// fill starts the replicas that a set lacks: one at a time while they fail.
func (d *Driver) fill(set *replicaSet) {
	atOnce := maxStartsAtOnce
	if !set.backoff.RetryAt.IsZero() {
		atOnce = 1
	}
	for set.ctx.Err() == nil && set.waiting == nil && set.starting < min(set.count-len(set.running), atOnce) {
		set.starting++
		go d.startReplica(set, set.load)
	}
}

func (d *Driver) startReplica(set *replicaSet, load *driver.Load) {
	timeout := load.Function.Spec.StartTimeout()
	tooLate := fmt.Errorf("the limit is %s (--specializationtimeout)", timeout)
	ctx, cancel := context.WithTimeoutCause(set.ctx, timeout, tooLate)
	defer cancel()
	started, err := d.load(ctx, load, load.Function.Spec.Executor())

	d.mu.Lock()
	defer d.mu.Unlock()
	set.starting--
	switch {
	case err == nil && (set.ctx.Err() != nil || len(set.running) >= set.count):
		go started.process.Stop()
	case err == nil:
		started.set, started.restarts, set.running[started] = set, set.restarts, struct{}{}
		d.announce(started)
	case set.ctx.Err() == nil:
		d.observer.Failed(load.Key, load.Version, err)
		d.backOff(set, err.Error(), set.backoff.Failed)
	}
	d.fill(set)
}

func (d *Driver) replicaDied(dead *instance, cause string) {
	set := dead.set
	if set.ctx.Err() != nil {
		return
	}
	set.restarts++
	crashed := func(now time.Time) time.Duration { return set.backoff.Crashed(dead.process.Created, now) }
	if d.backOff(set, cause, crashed) >= reportedBackoff {
		d.observer.Failed(dead.Function, dead.Version, errors.New("it keeps crashing: "+cause))
	}
	d.fill(set)
}

// backOff holds back the next start for as long as record says, and returns that time.
func (d *Driver) backOff(set *replicaSet, cause string, record func(now time.Time) time.Duration) time.Duration {
	set.cause, set.failedAt = cause, time.Now()
	if set.waiting != nil {
		return 0 // Replicas that fail together count as one failure.
	}
	set.failures++
	delay := record(set.failedAt)
	if delay > 0 {
		set.waiting = time.AfterFunc(delay, func() {
			d.mu.Lock()
			defer d.mu.Unlock()
			set.waiting = nil
			d.fill(set)
			d.observer.PodsChanged()
		})
		d.observer.PodsChanged()
	}
	return delay
}
