package machine

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
)

func pick[T any](r *rand.Rand, among ...T) T { return among[r.IntN(len(among))] }

// randomGraph leads from each state to the next, and by choices and catches to any.
func randomGraph(r *rand.Rand, nested bool) api.WorkflowBranch {
	count := 1 + r.IntN(5)
	name := func(i int) string { return fmt.Sprint("s", i) }
	graph := api.WorkflowBranch{StartAt: name(0), States: map[string]api.WorkflowState{
		name(count): {Type: pick(r, api.StateSucceed, api.StateSucceed, api.StateFail)},
	}}
	for i := range count {
		state := api.WorkflowState{Next: name(i + 1), ResultPath: pick(r, "", "$.r", "$.r", "$.r.s", "$.l[0]")}
		if r.IntN(2) == 0 {
			errorType := pick(r, api.ErrorAll, api.ErrorTimeout, "Own")
			state.Catch = []api.Catch{{ErrorType: errorType, Next: name(r.IntN(count + 1)), ResultPath: pick(r, "", "$.e")}}
		}
		switch kind := r.IntN(8); {
		case kind == 0:
			rule := api.ChoiceRule{Next: name(r.IntN(count + 1))}
			rule.Variable, rule.IsPresent = "$.*.again", new(true)
			state = api.WorkflowState{Type: api.StateChoice, Choices: []api.ChoiceRule{rule}, Default: state.Next}
		case kind == 1:
			state = api.WorkflowState{Type: api.StateWait, Duration: pick[api.Duration](r, "1s", "400d"), Next: state.Next}
		case kind == 2:
			state.Type, state.Event, state.Duration = api.StateWait, pick(r, "x", "y"), "1h"
		case kind == 3 && !nested:
			state.Type, state.Branches = api.StateParallel, []api.WorkflowBranch{randomGraph(r, true), randomGraph(r, true)}
		case kind == 4 && !nested:
			state.Type, state.Branches = api.StateMap, []api.WorkflowBranch{randomGraph(r, true)}
			state.ItemsPath, state.MaxConcurrency = "$.l", 2
		default:
			state.Type, state.Function = api.StateTask, &api.FunctionReference{Name: "f"}
			state.Retry = &api.RetryPolicy{MaxAttempts: new(1 + r.IntN(3))}
		}
		graph.States[name(i)] = state
	}
	return graph
}

// randomFact may be one that comes too late, or twice.
func randomFact(r *rand.Rand, run *Run, clock time.Time, earlier []Call) Fact {
	calls := slices.Collect(run.Calls())
	if r.IntN(5) == 0 || run.Phase.Finished() {
		calls = earlier[max(len(earlier)-3, 0):]
	}
	data := json.RawMessage(pick(r, `{"l":[{},{},{"l":[]}],"<":1e999}`, `{"again":1}`, `null`, `{"l":[{}]}`))
	switch kind := r.IntN(100); {
	case kind == 0:
		return Fact{Kind: Cancelled, At: clock}
	case kind < 15:
		return Fact{Kind: pick(r, Retried, Retried, Resumed), At: clock}
	case kind < 25:
		return Fact{Kind: Received, At: clock, Event: pick(r, "x", "y"), Key: pick(r, "", "k"), Data: data}
	case kind < 30 || len(calls) == 0:
		return Fact{Kind: Clock, At: pick(r, clock, slices.MaxFunc([]time.Time{clock, run.Wake()}, time.Time.Compare))}
	}
	call := pick(r, calls...)
	fact := Fact{Kind: Answered, At: clock, Step: call.Step, Attempt: call.Attempt, Data: data}
	if r.IntN(4) == 0 {
		fact.Data, fact.Failure = nil, Failuref(pick(r, api.ErrorFunction, api.ErrorTimeout, "Own"), "why")
	}
	return fact
}

func stored[T any](t *testing.T, value, into T) T {
	if err := json.Unmarshal(document.Encode(value), &into); err != nil {
		t.Fatal(err)
	}
	return into
}

func TestRandomRuns(t *testing.T) {
	ends := map[api.RunPhase]int{}
	for seed := range uint64(120) {
		r := rand.New(rand.NewPCG(seed, 0))
		graph := randomGraph(r, false)
		spec := &api.WorkflowSpec{StartAt: graph.StartAt, States: graph.States, Timeout: pick[api.Duration](r, "", "500d")}
		ends[checkRandomRun(t, r, spec, seed)]++
	}
	for _, phase := range []api.RunPhase{api.RunSucceeded, api.RunFailed, api.RunCancelled, api.RunTimedOut} {
		if ends[phase] == 0 {
			t.Errorf("no run has ended as %s: %v", phase, ends)
		}
	}
}

func checkRandomRun(t *testing.T, r *rand.Rand, spec *api.WorkflowSpec, seed uint64) api.RunPhase {
	run, resumed := New(spec, "uid"), New(spec, "uid")
	var facts []Fact
	var earlier []Call
	succeeded := map[string]bool{}
	fact := Fact{Kind: Started, At: epoch, Data: json.RawMessage(`{"l":[{},{},{}]}`)}
	for i := range 40 {
		if run.Takes(fact) { // Only these are stored.
			facts = append(facts, stored(t, fact, Fact{}))
			for _, call := range earlier {
				if call.Step == fact.Step && call.Attempt == fact.Attempt && fact.Failure == nil {
					succeeded[call.Key] = true
				}
			}
		}
		run.Apply(fact)
		resumed.Apply(fact)
		resumed = stored(t, resumed, New(spec, "uid"))
		want := string(document.Encode(run))
		if got := string(document.Encode(resumed)); got != want {
			t.Fatalf("seed %d: from a checkpoint the run is\n%s\nand not\n%s", seed, got, want)
		}
		if i%8 == 7 {
			replayed := New(spec, "uid")
			for _, fact := range facts {
				replayed.Apply(fact)
			}
			if got := string(document.Encode(replayed)); got != want {
				t.Fatalf("seed %d: replayed, the run is\n%s\nand not\n%s", seed, got, want)
			}
		}
		calls := slices.Collect(run.Calls())
		if j := slices.IndexFunc(calls, func(call Call) bool { return succeeded[call.Key] }); j >= 0 {
			t.Fatalf("seed %d: %s has succeeded, and is called again", seed, calls[j].Key)
		}
		stuck := func(th *thread) bool { return th.Mode != calling && th.Due.IsZero() }
		if !run.Phase.Finished() && (len(run.threads()) == 0 || slices.ContainsFunc(run.threads(), stuck)) {
			t.Fatalf("seed %d: the run waits for nothing: %s", seed, want)
		}
		earlier = append(earlier, calls...)
		fact = randomFact(r, run, fact.At.Add(time.Millisecond), earlier)
	}
	return run.Phase
}
