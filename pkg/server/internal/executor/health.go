package executor

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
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

// callProblem is why the function's calls should fail at once, or else why they may wait long.
func callProblem(f *function, now time.Time) (problem, delay string) {
	failure := latestFailure(f)
	switch {
	case f.held():
		return "", "a new version is being released"
	case f.isBackground():
		return "it has only workers, and serves no requests", ""
	case f.serving.load == nil && f.rollout.Phase != rollout.Idle:
		return "", currency(f).Message
	case f.suspended:
		return f.serving.blocked.Message, ""
	case f.serving.load == nil && failure != nil:
		return failure.Message, ""
	case f.serving.load == nil:
		return "", currency(f).Message
	case f.startError != "" && (!usesPool(f.serving.load) || f.starts.count == 0 && now.Before(f.backoff.RetryAt)):
		return f.startError, ""
	}
	return "", f.crashLoop()
}

// readiness is the function's Ready condition: whether the serving version works.
func readiness(f *function) metav1.Condition {
	switch current := currency(f); {
	case f.suspended:
		return ready(false, f.serving.blocked)
	case f.serving.load == nil:
		return ready(false, &rollout.Cause{Reason: current.Reason, Message: current.Message})
	case f.rollout.StartFailure != nil:
		return ready(false, f.rollout.StartFailure)
	case f.crashLoop() != "":
		return ready(false, &rollout.Cause{Reason: api.ReasonCrashLoop, Message: f.crashLoop()})
	case f.workerTrouble() != nil:
		return ready(false, f.workerTrouble())
	case f.callHealth.failing():
		return ready(false, rollout.Causef("CallsFailing",
			"its latest calls have all failed; see why with: fission fn logs %s", f.object.Name))
	case !f.rollout.UpToDate():
		return ready(true, rollout.Causef(current.Reason, "the last good version is serving, as %s", current.Message))
	}
	return ready(true, &rollout.Cause{Reason: "Deployed"})
}

// currency is the function's UpToDate condition: whether the latest version is the one that serves.
func currency(f *function) metav1.Condition {
	why := cmp.Or(f.latest.blocked, latestFailure(f))
	switch {
	case f.rollout.UpToDate():
		why = &rollout.Cause{Reason: "Deployed"}
	case why != nil:
	case f.rollout.Phase == rollout.Releasing:
		why = rollout.Causef("Releasing", "the release command of the latest change is running")
	case f.rollout.Attempting():
		why = rollout.Causef("Loading", "the latest change is being loaded")
	default:
		why = rollout.Causef("Pending", "the latest change will be loaded at the next call")
	}
	return store.Condition(api.ConditionUpToDate, f.rollout.UpToDate(), why.Reason, why.Message)
}

// tableEntry is what the routers need to know of a function.
func tableEntry(f *function, now time.Time) *table.Function {
	spec := &f.object.Spec
	if f.serving.load != nil {
		spec = &f.serving.load.Function.Spec
	}
	entry := &table.Function{
		Key: table.Key(f.key), UID: string(f.object.UID), ResourceVersion: f.object.ResourceVersion,
		Timeout: spec.Timeout(), StartTimeout: spec.StartTimeout(), OnceOnly: spec.OnceOnly,
		MaxInstances: spec.MaxInstances(), Revision: f.serving.revision, Streaming: spec.Streaming,
		Private: f.latest.unpinned,
	}
	entry.Protected, entry.Site = f.object.Protected(), siteEntry(f.serving.load)
	entry.Problem, entry.Delay = callProblem(f, now)
	if next := f.find(f.rollout.Candidate.ID).load; next != nil && next != f.serving.load {
		// A call may have to wait for it to fail, and then for the old version.
		entry.StartTimeout += next.Function.Spec.StartTimeout() + releaseWait(f, next)
	}
	entry.Single = spec.KeepsData()
	if spec.State != nil {
		entry.Sticky = spec.State.Sticky
	}
	if f.serving.load != nil {
		entry.RequestsPerInstance = requestsOfEach(f)
		builtin := f.serving.builtin
		entry.Foreign, entry.KeepsConnections = builtin == "" && spec.Executor() != api.Container, builtin != ""
		// Go's server keeps a connection open until its handler returns. Others hang up while it goes on.
		limited := spec.RequestsPerPod > 0 || builtin != "" && entry.RequestsPerInstance == 1 && !spec.OnceOnly
		entry.FinishesCalls = limited && (builtin == "" || builtin == api.Node || builtin == api.Python)
		if tool := spec.Tool; tool != nil && f.key.Name == f.object.Name {
			entry.Tool = &table.Tool{
				Name: f.serving.load.Function.ToolName(), Description: tool.Description, Schema: tool.Schema(),
				Created: f.object.CreationTimestamp.Unix(), Public: tool.Public,
			}
		}
	}
	for _, i := range f.instances {
		if i.state == serving && (i.router != "" || !entry.OnceOnly) {
			entry.Instances = append(entry.Instances, table.Instance{
				ID: i.ID, Pod: i.Pod, Address: i.Address, Shape: i.Shape, Router: i.router,
			})
		}
	}
	return entry
}
