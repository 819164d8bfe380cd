package flow

import (
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

func sample(t *testing.T) *api.WorkflowSpec {
	var spec api.WorkflowSpec
	err := yaml.UnmarshalStrict([]byte(`
startAt: is-big
states:
  is-big: {type: Choice, default: pack, choices: [{variable: $.a, stringEquals: "<b>\n;", next: state}]}
  state: {type: Fail}
  pack: {type: Map, end: true, branches: [{startAt: pack, states: {pack: {type: Task, end: true}}}]}`), &spec)
	if err != nil {
		t.Fatal(err)
	}
	return &spec
}

func TestALargeMapShowsItsFailedItem(t *testing.T) {
	const items, failing = 2000, 3
	run := &api.WorkflowRunStatus{Definition: sample(t)}
	f := newFold(run.Definition)
	f.add(api.RunEvent{Type: api.EventStepScheduled, State: "pack", Total: items})
	for i := range items {
		event := api.RunEvent{Type: api.EventStepScheduled, State: "pack", Parent: "pack", Branch: strconv.Itoa(i)}
		f.add(event)
		event.Type = api.EventStepSucceeded
		if i == failing {
			event.Type, event.ErrorType = api.EventStepFailed, "Box.Torn"
		}
		f.add(event)
	}
	run.Steps, run.OmittedSteps = f.result()
	if len(run.Steps) != api.MaxRunSteps || run.OmittedSteps != items+1-api.MaxRunSteps ||
		run.Steps[0].Done != items-1 || run.Steps[1].ErrorType != "Box.Torn" {
		t.Errorf("%d steps and %d omitted, from %+v", len(run.Steps), run.OmittedSteps, run.Steps[:2])
	}
	if got := MermaidOf(run); !strings.Contains(got, "class _3 failed") || !strings.Contains(got, "class pack running") {
		t.Error(got)
	}
}

func TestNamesAndValuesStayTextInADiagram(t *testing.T) {
	const want = `stateDiagram-v2
    state "is-big" as _1
    state "state" as _2
    [*] --> _1
    _1 --> _2 : $.a = '#60;b#62;#10;#59;'
    _1 --> pack : otherwise
    _2 --> [*]
    state pack {
        state "pack" as _3
        [*] --> _3
        _3 --> [*]
    }
    pack --> [*]
`
	if got := Mermaid(sample(t)); got != want {
		t.Error(got)
	}
}
