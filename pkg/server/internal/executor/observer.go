package executor

import (
	"errors"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
)

// observer carries the driver's reports to the executor's goroutine.
type observer struct{ *Executor }

func (o observer) Started(started driver.Instance) {
	adopted := true
	select {
	case <-o.loop.ready:
		adopted = false
	default:
	}
	o.loop.post(func() {
		if started.Task.ID != "" {
			o.taskStarted(started)
			return
		}
		if o.functions.instances[started.ID] != nil {
			return
		}
		f, now := o.functions.touch(started.Function), time.Now()
		i := &instance{Instance: started, function: f, started: now, adopted: adopted}
		f.instances, o.functions.instances[i.ID] = append(f.instances, i), i
		switch {
		case adopted:
			// How long it has been idle is unknown, so its time starts now.
			f.need(len(f.instances), now)
			o.events.add(f, false, "Adopted", i.Pod+" was found running")
			return
		case !f.isCurrent(i):
			i.state = standby // It is retired unless it is the candidate's.
		case f.startError != "" || f.rollout.StartFailure != nil:
			f.health = health{}
		}
		f.handle(rollout.Started{Version: i.Version})
		f.startsSucceeded++
		o.events.add(f, false, "Started", i.Pod+" is ready")
	})
}

func (o observer) Failed(key driver.Key, version string, cause error) {
	o.loop.post(func() { startFailed(o.functions.touch(key), &o.events, version, cause) })
}

func (o observer) Leaving(id string) {
	o.loop.post(func() {
		if i := o.functions.instances[id]; i != nil {
			i.retire(time.Now(), "its pod is being removed")
			o.functions.touch(i.Function)
		} else if t := o.functions.tasks[id]; t != nil {
			o.stopTask(t, taskGrace, "its pod is being removed")
		} else {
			o.config.Driver.Stop(id)
		}
	})
}

func (o observer) Exited(id, cause string) {
	o.loop.post(func() {
		if t := o.functions.tasks[id]; t != nil {
			o.taskEnded(t, errors.New(cause))
		}
		i := o.functions.instances[id]
		if i == nil {
			return
		}
		o.functions.forget(i)
		o.routers.died(id, cause)
		died(i, &o.events, cause)
		o.events.addAbout(i, true, "Died", i.Pod+": "+cause)
	})
}

func (o observer) Crowded(namespace string) { o.loop.post(func() { o.makeRoom(namespace) }) }

func (o observer) Routers(names []string) {
	o.loop.post(func() {
		o.routers.expect(names)
		o.functions.touchActive(isDraining)
	})
}

func (o observer) PodsChanged() { o.events.changed.Raise() }
