package executor

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/store"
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

// failingAfter is how many failed calls in a row make a function that has worked before not ready.
const failingAfter = 3

// callHealth is how the calls of the serving version have ended.
type callHealth struct {
	since     uint64 // The first update with this version. Earlier reports are about another.
	failures  int64  // In a row.
	succeeded bool
}

func (h *callHealth) add(calls api.Calls) {
	if calls.Requests > calls.ServerErrors {
		h.failures, h.succeeded = 0, true
	} else {
		h.failures = min(h.failures+calls.ServerErrors, failingAfter)
	}
}

func (h *callHealth) failing() bool {
	return h.failures >= failingAfter || h.failures > 0 && !h.succeeded
}

// obstacle is why the function's calls should fail at once, or else why they may wait long.
func obstacle(f *function, now time.Time) (problem, delay string) {
	switch {
	case f.suspended && candidate(f) == nil:
		return f.note.message, ""
	case f.load == nil && failureOf(f) != nil:
		return failureOf(f).message, ""
	case f.load == nil:
		return "", currency(f).Message
	case f.startError != "" && (!usesPool(f.load) || f.starts.count == 0 && now.Before(f.backoff.RetryAt)):
		return f.startError, ""
	}
	return "", f.crashLoop()
}

// readiness is the function's Ready condition: whether the serving version works.
func readiness(f *function) metav1.Condition {
	switch current := currency(f); {
	case f.suspended:
		return f.note.ready(false)
	case f.load == nil:
		return note{current.Reason, current.Message}.ready(false)
	case f.failure != nil:
		return f.failure.ready(false)
	case f.crashLoop() != "":
		return note{"CrashLoop", f.crashLoop()}.ready(false)
	case f.callHealth.failing():
		return notef("CallsFailing", "its latest calls have all failed; see why with: fission fn logs %s",
			f.object.Name).ready(false)
	case !upToDate(f):
		return note{current.Reason, "the last good version is serving, as " + current.Message}.ready(true)
	}
	return note{reason: "Deployed"}.ready(true)
}

// currency is the function's UpToDate condition: whether the latest version is the one that serves.
func currency(f *function) metav1.Condition {
	why := whyNotLatest(f)
	switch {
	case upToDate(f):
		why = &note{reason: "Deployed"}
	case why != nil:
	case f.proof != nil && !f.proof.passed:
		why = &note{"Loading", "the latest change is being loaded"}
	case f.terms.group != nil:
		why = &note{"Waiting", "the latest change waits for other functions of the same apply"}
	default:
		why = &note{"Pending", "the latest change will be loaded at the next call"}
	}
	return store.Condition(api.ConditionUpToDate, upToDate(f), why.reason, why.message)
}

// tableEntry is what the routers need to know of a function.
func tableEntry(f *function, now time.Time) *table.Function {
	spec := &f.object.Spec
	if f.load != nil {
		spec = &f.load.Function.Spec
	}
	entry := &table.Function{
		Key: table.Key(f.key), UID: string(f.object.UID), ResourceVersion: f.object.ResourceVersion,
		Timeout: spec.Timeout(), StartTimeout: spec.StartTimeout(), OnceOnly: spec.OnceOnly,
		MaxInstances: spec.MaxInstances(), Revision: f.revision, Streaming: spec.Streaming, Private: f.latest.unpinned,
	}
	entry.Protected = f.object.Protected()
	entry.Problem, entry.Delay = obstacle(f, now)
	if next := candidate(f); next != nil { // A call may have to wait for it to fail, and then for the old version.
		entry.StartTimeout += next.load.Function.Spec.StartTimeout()
	}
	if f.load != nil {
		entry.RequestsPerInstance = requestsOfEach(f)
		entry.Foreign, entry.KeepsConnections = f.builtin == "" && spec.Executor() != api.Container, f.builtin != ""
		// Go's server keeps a connection open until its handler returns. Others hang up while it goes on.
		limited := spec.RequestsPerPod > 0 || f.builtin != "" && entry.RequestsPerInstance == 1 && !spec.OnceOnly
		entry.FinishesCalls = limited && f.builtin != api.Go && f.builtin != api.Binary
		if tool := spec.Tool; tool != nil && f.key.Name == f.object.Name {
			entry.Tool = &table.Tool{
				Name: f.load.Function.ToolName(), Description: tool.Description, Schema: tool.Schema(),
				Created: f.object.CreationTimestamp.Unix(), Public: tool.Public,
			}
		}
	}
	for _, i := range f.instances {
		if i.state == serving && (i.router != "" || !entry.OnceOnly) {
			entry.Instances = append(entry.Instances, table.Instance{ID: i.ID, Pod: i.Pod, Address: i.Address, Router: i.router})
		}
	}
	return entry
}
