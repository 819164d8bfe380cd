package executor

import (
	"time"

	"fission.local/fission/pkg/server/internal/driver"
)

// observer carries the driver's reports to the executor's goroutine.
type observer struct{ *Executor }

func (o observer) Started(started driver.Instance) {
	adopted := true
	select {
	case <-o.ready:
		adopted = false
	default:
	}
	o.post(func() {
		if o.instances[started.ID] != nil {
			return
		}
		f, now := o.function(started.Function), time.Now()
		i := &instance{Instance: started, function: f, started: now, adopted: adopted}
		f.instances, o.instances[i.ID] = append(f.instances, i), i
		o.touch(f)
		switch {
		case adopted:
			// How long it has been idle is unknown, so its time starts now.
			f.need(len(f.instances), now)
			o.event(f, false, "Adopted", i.Pod+" was found running")
			return
		case f.isCurrent(i):
			f.failures, f.startError = 0, ""
		case now.Before(o.trials[i.Version]):
			i.state = onTrial
		default:
			o.retire(i, now, "the function has changed")
		}
		f.startsTried++
		o.event(f, false, "Started", i.Pod+" is ready")
	})
}

func (o observer) Failed(key driver.Key, version string, cause error) {
	o.post(func() {
		if f := o.functions[key]; f != nil && f.load != nil && f.load.Version == version {
			o.startFailed(f, cause, time.Now())
			o.touch(f)
		}
	})
}

func (o observer) Leaving(id string) {
	o.post(func() {
		if i := o.instances[id]; i != nil {
			o.retire(i, time.Now(), "its pod is being removed")
		} else {
			o.config.Driver.Stop(id)
		}
	})
}

func (o observer) Exited(id, cause string) {
	o.post(func() {
		i := o.instances[id]
		if i == nil {
			return
		}
		o.forget(i)
		o.routers.died(id, cause)
		if i.function.isCurrent(i) {
			i.function.crashed(i, cause, time.Now())
		}
		o.event(i.function, true, "Died", i.Pod+": "+cause)
	})
}

func (o observer) Routers(names []string) {
	o.post(func() {
		o.routers.expect(names)
		o.touchDraining()
	})
}

func (o observer) PodsChanged() { o.changed.Raise() }
