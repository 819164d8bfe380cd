package machine

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
)

// maxHops ends a cycle that has no task and no wait.
const maxHops = 1000

// settle goes on until every thread waits.
func (r *Run) settle() {
	for r.Phase == api.RunRunning {
		switch t, f := r.moving, r.Fork; {
		case t != nil:
			r.moving = nil
			r.enter(t)
		case f == nil:
			return
		case len(f.Inputs) > 0 && len(f.Threads) < new(r.stateOf(&r.Main)).Concurrency():
			t = &thread{Branch: len(f.Results) - len(f.Inputs), Doc: f.Inputs[0]}
			f.Inputs, f.Threads = f.Inputs[1:], append(f.Threads, t)
			r.move(t, r.graphOf(t).StartAt)
		case len(f.Threads) == 0:
			r.join()
		default:
			return
		}
	}
}

func (r *Run) move(t *thread, state string) {
	t.State, t.Mode, t.Due, t.First = state, "", time.Time{}, 0
	r.moving = t
}

func (t *thread) wait(mode mode, due time.Time) { t.Mode, t.Due, t.hops = mode, due, 0 }

func (r *Run) enter(t *thread) {
	if t.hops++; t.hops > maxHops {
		r.fail(t.State, Failuref(api.ErrorPermanent,
			"the run has gone through %d states without a task or a wait, and is taken to be in an endless loop",
			maxHops), false)
		return
	}
	switch state := r.stateOf(t); state.Type {
	case api.StateTask:
		t.First = r.Attempts[r.stepOf(t)] + 1
		r.call(t)
	case api.StateChoice:
		if next := choose(state, t.Doc); next != "" {
			r.move(t, next)
		} else {
			r.raise(t, Failuref(api.ErrorNoChoiceMatched, "no choice of state %q holds, and it has no default", t.State), false)
		}
	case api.StateWait:
		r.sleep(t, state)
	case api.StateParallel, api.StateMap:
		r.split(state)
	case api.StateSucceed:
		r.succeed(t)
	case api.StateFail:
		r.raise(t, &Failure{Type: api.ErrorFailed}, false)
	}
}

func (r *Run) call(t *thread) {
	step, task := r.stepOf(t), r.stateOf(t)
	r.Attempts[step]++
	t.wait(calling, time.Time{})
	target := api.Target{Function: task.Function.Name, Revision: r.Revisions[task.Function.Name]}
	event := api.RunEvent{Type: api.EventStepScheduled, Attempt: r.Attempts[step], Function: target.String()}
	if r.Observe != nil {
		event.Input, _ = document.Read(t.Doc, task.InputPath)
	}
	r.emit(t, event)
}

// jitter is from 0 to 1, and the same at each replay.
func jitter(uid, step string, attempt int) float64 {
	sum := sha256.Sum256(fmt.Append(nil, uid, "/", step, "/", attempt))
	return float64(binary.BigEndian.Uint32(sum[:])) / (1 << 32)
}

func (r *Run) sleep(t *thread, state api.WorkflowState) {
	t.wait(sleeping, r.now.Add(state.Duration.Or(0)))
	r.emit(t, api.RunEvent{Type: api.EventWaitStarted, Due: t.Due, Note: state.Event})
	r.extend(t.Due)
	if state.Event != "" {
		t.Mode = listening
		r.consume(t)
	}
}

func (r *Run) split(state api.WorkflowState) {
	input, _ := document.Read(r.Main.Doc, state.InputPath)
	inputs := slices.Repeat([]json.RawMessage{input}, len(state.Branches))
	var failure *Failure
	if state.Type == api.StateMap {
		inputs, failure = itemsOf(input, state.ItemsPath)
	}
	r.emit(&r.Main, api.RunEvent{Type: api.EventStepScheduled, Total: len(inputs), Input: input})
	if failure != nil {
		r.failFork(failure)
		return
	}
	r.Main.Mode, r.Fork = joining, &fork{Inputs: inputs, Results: make([]json.RawMessage, len(inputs))}
}

func itemsOf(input json.RawMessage, path string) (items []json.RawMessage, _ *Failure) {
	list, _ := document.Read(input, path)
	if list[0] != '[' || json.Unmarshal(list, &items) != nil {
		return nil, Failuref(api.ErrorPermanent, "itemsPath %s gives %.100s, which is not an array", cmp.Or(path, "$"), list)
	}
	if len(items) > api.MaxMapItems {
		return nil, Failuref(api.ErrorPermanent, "a Map takes at most %d items, and was given %d",
			api.MaxMapItems, len(items))
	}
	return items, nil
}

func (f *fork) find(branch int) (int, bool) {
	return slices.BinarySearchFunc(f.Threads, branch, func(t *thread, branch int) int { return t.Branch - branch })
}

func (r *Run) join() {
	results := document.Encode(r.Fork.Results)
	r.Fork = nil
	doc, failure := withResult(r.Main.Doc, r.stateOf(&r.Main), results)
	if failure != nil {
		r.failFork(failure)
		return
	}
	r.Main.Doc = doc
	r.emit(&r.Main, api.RunEvent{Type: api.EventBranchesJoined, Output: results})
	r.leave(&r.Main)
}

// failFork is for the errors that a Parallel or a Map cannot catch.
func (r *Run) failFork(failure *Failure) {
	r.emit(&r.Main, withFailure(api.RunEvent{}, api.EventStepFailed, failure))
	r.fail(r.Main.State, failure, false)
}

// withResult is the document that follows a state.
func withResult(doc json.RawMessage, state api.WorkflowState, result json.RawMessage) (json.RawMessage, *Failure) {
	doc, err := document.Write(doc, state.ResultPath, result)
	if err != nil {
		return nil, Failuref(api.ErrorInvalidPath, "resultPath %s cannot be written: %v", state.ResultPath, err)
	}
	if doc, _ = document.Read(doc, state.OutputPath); len(doc) > MaxDocument {
		return nil, tooLarge(len(doc))
	}
	return doc, nil
}

func tooLarge(bytes int) *Failure {
	return Failuref(api.ErrorPermanent, "the run's document would have %d bytes, and its limit is %d (4 MiB); "+
		"keep large data elsewhere, and pass its name", bytes, MaxDocument)
}

// complete ends a task, or a wait for an event, with its result.
func (r *Run) complete(t *thread, event api.RunEvent, result json.RawMessage) {
	doc, failure := withResult(t.Doc, r.stateOf(t), result)
	if failure != nil {
		r.failStep(t, event, failure)
		return
	}
	t.Doc, event.Output = doc, result
	r.emit(t, event)
	r.leave(t)
}

func (r *Run) leave(t *thread) {
	if next := r.stateOf(t).Next; next != "" {
		r.move(t, next)
	} else {
		r.succeed(t)
	}
}

func (r *Run) succeed(t *thread) {
	if t.Branch == noBranch {
		r.Output = t.Doc
		r.end(api.RunSucceeded, api.RunEvent{Type: api.EventRunSucceeded, State: t.State, Output: t.Doc})
		return
	}
	f := r.Fork
	i, _ := f.find(t.Branch)
	f.Threads, f.Results[t.Branch] = slices.Delete(f.Threads, i, i+1), t.Doc
	if f.Bytes += len(t.Doc); f.Bytes > MaxDocument {
		r.failFork(tooLarge(f.Bytes))
	}
}

func withFailure(event api.RunEvent, kind api.RunEventType, failure *Failure) api.RunEvent {
	event.Type = kind
	event.ErrorType, event.Cause = failure.Brief()
	return event
}

func (r *Run) failStep(t *thread, event api.RunEvent, failure *Failure) {
	r.emit(t, withFailure(event, api.EventStepFailed, failure))
	r.raise(t, failure, failure.Type != api.ErrorInvalidPath)
}

// raise hands an error to the state's catch, or else to what the thread is part of.
func (r *Run) raise(t *thread, failure *Failure, retriable bool) {
	t.Mode, t.Due = failed, time.Time{}
	at, catches := t.State, r.stateOf(t).Catch
	i := slices.IndexFunc(catches, func(c api.Catch) bool {
		return c.ErrorType == failure.Type || c.ErrorType == api.ErrorAll
	})
	if i >= 0 {
		doc, problem := withResult(t.Doc, api.WorkflowState{ResultPath: catches[i].ResultPath}, failure.document())
		switch {
		case problem != nil:
			failure = problem
		case r.graphOf(t).States[catches[i].Next].Type == api.StateFail:
			// Nothing is done on the way there, so the thread stays at the step, and a retry can go on from it.
			at, failure = catches[i].Next, &Failure{Type: api.ErrorFailed}
		default:
			if t.Branch == noBranch {
				r.Fork = nil
			}
			t.Doc = doc
			r.move(t, catches[i].Next)
			return
		}
	}
	if t.Branch == noBranch {
		r.fail(at, failure, retriable)
		return
	}
	cause := fmt.Appendf(nil, `{"branch":"%d",%s`, t.Branch, failure.document()[1:])
	failure = &Failure{api.ErrorBranchFailed, cause}
	r.emit(&r.Main, withFailure(api.RunEvent{}, api.EventStepFailed, failure))
	r.raise(&r.Main, failure, retriable)
}

// document always has a cause.
func (f *Failure) document() json.RawMessage {
	cause := f.Cause
	if cause == nil {
		cause = json.RawMessage("null")
	}
	return fmt.Appendf(nil, `{"errorType":%s,"cause":%s}`, document.Encode(f.Type), cause)
}

func (r *Run) fail(state string, failure *Failure, retriable bool) {
	r.Failure, r.Retriable = failure, retriable
	r.end(api.RunFailed, withFailure(api.RunEvent{State: state}, api.EventRunFailed, failure))
}

func (r *Run) end(phase api.RunPhase, event api.RunEvent) {
	r.Phase, r.Finished, r.moving = phase, r.now, nil
	r.emit(nil, event)
}
