package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

// stepCall is what testdata/orders/step.js notes of a call.
type stepCall struct {
	Call, Run, State, Key string
	Attempt, Revision     int
	// Began is in Unix milliseconds. All the nodes of a test's cluster have one clock.
	Began int64
}

// stepsBefore lists the steps that must have finished before a step begins.
var stepsBefore = map[string][]string{
	"reserve": nil, "charge": {"reserve"}, "pack": {"reserve"}, "ship": {"reserve", "charge", "pack"},
	"refund": {"reserve", "charge", "pack", "ship"},
}

// finish wants each order to have had one run, which has ended rightly.
func (o *orders) finish(t *testing.T) {
	o.approve(t)
	runs := o.awaitRuns(t, func(run *api.WorkflowRun) bool { return run.Status.Phase.Finished() })
	client, calls := o.c.client(t), o.readCalls(t)
	runOf, stepOfKey, count, repeats := map[int]string{}, map[string]string{}, 0, 0
	for _, listed := range runs {
		run, err := client.GetRun(t.Context(), o.c.namespace, listed.Name)
		must(t, err)
		order := orderOf(t, run)
		if answered, routed := o.answered.Load(order); runOf[order] != "" || routed && answered != run.Name {
			t.Errorf("order %d has the run %s beside %q, and the route gave %v", order, run.Name, runOf[order], answered)
		}
		runOf[order] = run.Name
		ended := map[string]int64{}
		for event, err := range client.RunHistory(t.Context(), run.Namespace, run.Name, false) {
			must(t, err)
			if _, again := ended[event.State]; event.Type == api.EventStepSucceeded && again {
				t.Errorf("%s succeeded twice in order %d", event.State, order)
			} else if event.Type == api.EventStepSucceeded {
				ended[event.State] = event.At.UnixMilli()
			}
		}
		err = errors.Join(checkOutcome(run, order), checkCalls(calls[run.Name], order, order/o.perRound+1, ended))
		if err != nil {
			t.Errorf("order %d: %v\ncalls: %+v\n%s", order, err, calls[run.Name],
				o.c.run(t, "workflow", "runs", "history", run.Name))
		}
		attempts := map[string]bool{}
		for _, call := range calls[run.Name] {
			step := run.Name + " " + call.State
			if other, taken := stepOfKey[call.Key]; taken && other != step {
				t.Errorf("%s and %s have the key %q", step, other, call.Key)
			}
			stepOfKey[call.Key], attempts[fmt.Sprint(call.State, call.Attempt)] = step, true
		}
		count, repeats = count+len(calls[run.Name]), repeats+len(calls[run.Name])-len(attempts)
	}
	t.Logf("%d runs in %d rounds made %d calls, of which %d repeated an attempt", len(runs), o.rounds, count, repeats)
}

// readCalls has each call once, by its run.
func (o *orders) readCalls(t *testing.T) map[string][]stepCall {
	calls := map[string][]stepCall{}
	for notes := json.NewDecoder(strings.NewReader(o.c.run(t, "topic", "read", "steps"))); ; {
		var call stepCall
		err := notes.Decode(&call)
		if errors.Is(err, io.EOF) {
			return calls
		}
		must(t, err)
		if !slices.Contains(calls[call.Run], call) {
			calls[call.Run] = append(calls[call.Run], call)
		}
	}
}

func checkOutcome(run *api.WorkflowRun, order int) error {
	ending := `"ship": {"did": "ship N"}`
	if order%3 == 0 {
		ending = `"ship": {"errorType": "OutOfStock", "cause": "none"}, "refund": {"did": "refund N"}`
	}
	text := strings.ReplaceAll(`{"order": N, "reserve": {"did": "reserve N"}, "approval": N, `+
		`"prepare": [{"did": "charge N"}, {"did": "pack N"}], `+ending+`}`, "N", fmt.Sprint(order))
	var got, want any
	err := errors.Join(json.Unmarshal(run.Status.Output, &got), json.Unmarshal([]byte(text), &want))
	if err != nil || run.Status.Phase != api.RunSucceeded || !reflect.DeepEqual(got, want) {
		return fmt.Errorf("it has %s with %s%s, and must succeed with %s", run.Status.Phase, run.Status.Output,
			run.Status.Cause, text)
	}
	return nil
}

// checkCalls takes the times at which the run's history says that its steps succeeded.
func checkCalls(calls []stepCall, order, revision int, ended map[string]int64) error {
	keys := map[string]string{}
	for _, call := range calls {
		overtaken := slices.ContainsFunc(calls, func(other stepCall) bool {
			return other.Began < call.Began && slices.Contains(stepsBefore[other.State], call.State)
		})
		end, succeeded := ended[call.State]
		switch first, repeat := keys[call.State]; {
		case call.Revision != revision:
			return fmt.Errorf("%s ran revision %d, and the run began with %d", call.State, call.Revision, revision)
		case call.Key == "" || repeat && call.Key != first:
			return fmt.Errorf("%s had the keys %q and %q", call.State, first, call.Key)
		case overtaken || succeeded && call.Began > end:
			return fmt.Errorf("%s ran again after it had finished", call.State)
		}
		keys[call.State] = call.Key
	}
	for state := range stepsBefore {
		if ran, owed := keys[state] != "", state != "refund" || order%3 == 0; ran != owed {
			return fmt.Errorf("%s ran: %v", state, ran)
		}
	}
	return nil
}
