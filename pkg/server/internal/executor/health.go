package executor

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

// health is how the present version of a function has been failing.
type health struct {
	backoff    driver.Backoff
	startError string
	crashCause string
}

func (h *health) crashLoop() string {
	if !h.backoff.CrashLoop() {
		return ""
	}
	return fmt.Sprintf("%d instances in a row have died soon after starting; the last: %s",
		h.backoff.Crashes, h.crashCause)
}

func startFailed(f *function, log *events, cause error, now time.Time) {
	if cause.Error() != f.startError {
		log.add(f, true, "StartFailed", cause.Error())
	}
	f.startError = cause.Error()
	f.backoff.Failed(now)
	f.startsFailed++
}

// obstacle is why the function's calls should fail at once, or else why they may wait long.
func obstacle(f *function, now time.Time) (problem, delay string) {
	switch {
	case f.load == nil && f.note.reason == reasonBuilding:
		return "", f.note.message
	case f.load == nil:
		return f.note.message, ""
	case f.startError != "" && (!usesPool(f.load) || f.starts.count == 0 && now.Before(f.backoff.RetryAt)):
		return f.startError, ""
	}
	return "", f.crashLoop()
}

// readiness is the function's Ready condition.
func readiness(f *function) metav1.Condition {
	switch {
	case f.startError != "":
		return note{"StartFailed", f.startError}.ready(false)
	case f.crashLoop() != "":
		return note{"CrashLoop", f.crashLoop()}.ready(false)
	case f.note != nil:
		return f.note.ready(f.load != nil)
	}
	return note{reason: "Deployed"}.ready(true)
}

// tableEntry is what the routers need to know of a function.
func tableEntry(f *function, now time.Time) *table.Function {
	spec := &f.object.Spec
	entry := &table.Function{
		Key: table.Key(f.key), UID: string(f.object.UID), ResourceVersion: f.object.ResourceVersion,
		Timeout: spec.Timeout(), StartTimeout: spec.StartTimeout(), OnceOnly: spec.OnceOnly,
	}
	entry.Problem, entry.Delay = obstacle(f, now)
	if old := f.entry; !f.handoverEnds.IsZero() && old != nil { // The old instances still serve.
		entry.RequestsPerInstance = old.RequestsPerInstance
		entry.Foreign, entry.KeepsConnections = old.Foreign, old.KeepsConnections
	} else if f.load != nil {
		entry.RequestsPerInstance = f.load.RequestsPerInstance
		entry.Foreign, entry.KeepsConnections = f.builtin == "" && spec.Executor() != api.Container, f.builtin != ""
	}
	for _, i := range f.instances {
		if i.state == serving && (i.router != "" || !entry.OnceOnly) {
			entry.Instances = append(entry.Instances, table.Instance{ID: i.ID, Address: i.Address, Router: i.router})
		}
	}
	return entry
}
