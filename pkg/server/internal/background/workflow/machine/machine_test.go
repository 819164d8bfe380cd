package machine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/workflow/document"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// play is a run with a clock.
type play struct {
	*Run
	t       *testing.T
	clock   time.Time
	history []api.RunEvent
}

// begin takes a spec that starts at the state "a". In it, TASK stands for a task's type and function.
func begin(t *testing.T, text, input string) *play {
	t.Helper()
	workflow := &api.Workflow{}
	workflow.Name = "w"
	text = "{startAt: a, " + strings.ReplaceAll(text, "TASK", "type: Task, function: {name: f}") + "}"
	if err := yaml.UnmarshalStrict([]byte(strings.ReplaceAll(text, "\t", " ")), &workflow.Spec); err != nil {
		t.Fatal(err)
	}
	api.Default(workflow)
	if err := api.Validate(workflow); err != nil {
		t.Fatal(err)
	}
	p := &play{Run: New(&workflow.Spec, "uid"), t: t, clock: epoch}
	p.Observe = func(event api.RunEvent) { p.history = append(p.history, event) }
	p.apply(Fact{Kind: Started, Data: json.RawMessage(input)})
	return p
}

func (p *play) apply(fact Fact) {
	fact.At = p.clock
	p.Apply(fact)
}

func (p *play) pending(step string) Call {
	p.t.Helper()
	for call := range p.Calls() {
		if call.Step == step {
			return call
		}
	}
	p.t.Fatalf("%s is not to be called; the run is %s in %v", step, p.Phase, p.Active())
	return Call{}
}

func (p *play) succeeds(step, result string) {
	p.t.Helper()
	p.apply(Fact{Kind: Answered, Step: step, Attempt: p.pending(step).Attempt, Data: json.RawMessage(result)})
}

func (p *play) fails(step, errorType string) {
	p.t.Helper()
	p.apply(Fact{Kind: Answered, Step: step, Attempt: p.pending(step).Attempt, Failure: Failuref(errorType, "why")})
}

func (p *play) send(event, key, data string) {
	p.apply(Fact{Kind: Received, Event: event, Key: key, Data: json.RawMessage(data)})
}

// waits lets the time pass until the run wakes, and checks how long that is.
func (p *play) waits(want time.Duration) {
	p.t.Helper()
	if got := p.Wake().Sub(p.clock); got != want {
		p.t.Fatalf("the run waits for %s, want %s", got, want)
	}
	p.clock = p.Wake()
	p.apply(Fact{Kind: Clock})
}

// ends takes an output, or a phase and an error's type.
func (p *play) ends(want string) {
	p.t.Helper()
	got := string(p.Output)
	if errorType, _ := p.Failure.Brief(); p.Phase != api.RunSucceeded {
		got = string(p.Phase) + " " + errorType
	}
	if got != want {
		p.t.Fatalf("the run ends with %.200s, want %.200s", got, want)
	}
}

func TestPathsApplyInOrder(t *testing.T) {
	p := begin(t, `states: {a: {TASK, inputPath: $.o.card, resultPath: $.o.paid.by, outputPath: $.o, end: true}}`,
		`{"o":{"id":12345678901234567890123,"card":7.10}}`)
	if got := p.history[1].Input; string(got) != "7.10" {
		t.Errorf("the function is sent %s", got)
	}
	p.succeeds("a", `"visa"`)
	p.ends(`{"id":12345678901234567890123,"card":7.10,"paid":{"by":"visa"}}`)
}

func TestChoices(t *testing.T) {
	for rule, want := range map[string]bool{
		"variable: $.s, stringEquals: é": true, "variable: $.n, stringEquals: '0.1'": false,
		"variable: $.n, numericEquals: '0.1'": true, "variable: $.n, numericLessThan: 1": true,
		"variable: $.s, numericLessThan: 1": false, "variable: $.digits, numericEquals: 5": false,
		"variable: $.big, numericEquals: '9007199254740992'": false, "variable: $.none, numericLessThan: 1": false,
		"variable: $.big, numericGreaterThan: '9007199254740992'": true, "variable: $.none, stringEquals: ''": false,
		"variable: $.b, booleanEquals: false": true, "variable: $.none, booleanEquals: false": false,
		"variable: $.nil, isPresent: true": true, "variable: $.none, isPresent: false": true,
		"variable: $.nil, isNull: true": true, "variable: $.none, isNull: true": false,
		"not: {variable: $.none, numericEquals: 1}":                              true,
		"and: [{variable: $.b, isPresent: true}, {variable: $.b, isNull: true}]": false,
		"or: [{variable: $.b, isNull: true}, {variable: $.b, isPresent: true}]":  true,
	} {
		p := begin(t, `states: {a: {type: Choice, choices: [{`+rule+`, next: b}]}, b: {type: Succeed}}`,
			`{"s":"\u00e9","n":0.10,"digits":"5","big":9007199254740993,"b":false,"nil":null}`)
		if got := p.Phase == api.RunSucceeded; got != want || !got && p.Failure.Type != api.ErrorNoChoiceMatched {
			t.Errorf("%s: the run is %s", rule, p.Phase)
		}
	}
}

func TestRetriesBackOffAndThenAreCaught(t *testing.T) {
	p := begin(t, `defaultRetry: {maxAttempts: 4, backoffCap: 3s, jitter: false}, states: {
		a: {TASK, end: true, catch: [{errorType: Other, next: c}, {errorType: Fission.All, next: b, resultPath: $.e}]},
		b: {TASK, retry: {}, end: true, catch: [{errorType: Fission.Timeout, next: c}]}, c: {TASK, end: true}}`, `{"k":1}`)
	key := p.pending("a").Key
	for i, wait := range []time.Duration{time.Second, 2 * time.Second, 3 * time.Second} {
		p.fails("a", []string{api.ErrorFunction, api.ErrorTimeout}[i%2])
		p.waits(wait)
		if call := p.pending("a"); call.Attempt != i+2 || call.Key != key {
			t.Errorf("the next attempt is %+v", call)
		}
	}
	p.fails("a", api.ErrorFunction)
	if got := p.pending("b").Doc; string(got) != `{"k":1,"e":{"errorType":"Fission.FunctionError","cause":"why"}}` {
		t.Errorf("the catch passes on %s", got)
	}
	p.fails("b", api.ErrorTimeout) // Its own policy has one attempt.
	if got := p.pending("c").Doc; string(got) != `{"errorType":"Fission.Timeout","cause":"why"}` {
		t.Errorf("the catch passes on %s", got)
	}
	p.fails("c", "Declined") // A function's own error is not retried.
	p.ends("Failed Declined")
}

func TestALoopGoesOnCountingAttempts(t *testing.T) {
	p := begin(t, `states: {a: {TASK, retry: {maxAttempts: 2}, next: b},
		b: {type: Choice, choices: [{variable: $, isNull: true, next: c}], default: a}, c: {type: Succeed}}`, `1`)
	first := p.pending("a")
	p.succeeds("a", "2")
	if second := p.pending("a"); second.Attempt != 2 || second.Key == first.Key {
		t.Errorf("the second visit is %+v", second)
	}
	p.fails("a", api.ErrorFunction)
	p.ends("Failed " + api.ErrorFunction)
}

func TestALoopThatNeverWaitsEnds(t *testing.T) {
	begin(t, `states: {a: {type: Map, itemsPath: $, next: b, branches: [{startAt: x, states: {x: {type: Succeed}}}]},
		b: {type: Choice, choices: [{variable: $, isNull: true, next: c}], default: a}, c: {type: Succeed}}`, `[1]`).
		ends("Failed " + api.ErrorPermanent)
}

const each = `type: Map, itemsPath: $, branches: [{startAt: x, states: {x: {TASK, end: true}}}]`

func TestMapOfTheLargestSize(t *testing.T) {
	items := make([]int, api.MaxMapItems)
	for i := range items {
		items[i] = i
	}
	input := string(document.Encode(items))
	p := begin(t, `states: {a: {`+each+`, end: true}}`, input)
	for done := 0; !p.Phase.Finished(); done++ {
		calls := slices.Collect(p.Calls())
		if len(calls) != min(10, len(items)-done) {
			t.Fatalf("%d calls are made at once after %d", len(calls), done)
		}
		p.succeeds(calls[len(calls)-1].Step, string(calls[len(calls)-1].Doc))
	}
	p.ends(input)
}

func TestWhatAMapCannotCatch(t *testing.T) {
	const spec = `states: {a: {` + each + `, resultPath: $.r, end: true, catch: [{errorType: Fission.All, next: b}]},
		b: {type: Succeed}}`
	begin(t, spec, `{}`).ends("Failed " + api.ErrorPermanent)
	begin(t, spec, `null`).ends("Failed " + api.ErrorPermanent)
	begin(t, spec, "["+strings.Repeat("0,", api.MaxMapItems)+"0]").ends("Failed " + api.ErrorPermanent)
	begin(t, spec, `[]`).ends("Failed " + api.ErrorInvalidPath)
	p, half := begin(t, spec, `[1,2,3]`), `"`+strings.Repeat("x", MaxDocument/2)+`"`
	p.succeeds("a/0/x", half)
	p.succeeds("a/1/x", half)
	if _, cause := p.Failure.Brief(); !strings.Contains(cause, "its limit is 4194304") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestTheFirstFailedBranchEndsTheOthers(t *testing.T) {
	p := begin(t, `states: {a: {type: Parallel, end: true, catch: [{errorType: Fission.BranchFailed, next: b}], branches: [
		{startAt: x, states: {x: {TASK, end: true}}}, {startAt: z, states: {z: {TASK, end: true}}}]}, b: {TASK, end: true}}`,
		`1`)
	p.fails("a/1/z", "No")
	p.apply(Fact{Kind: Answered, Step: "a/0/x", Attempt: 1, Data: json.RawMessage("2")})
	p.succeeds("b", string(p.pending("b").Doc))
	p.ends(`{"errorType":"Fission.BranchFailed","cause":{"branch":"1","errorType":"No","cause":"why"}}`)
}

func TestEvents(t *testing.T) {
	const spec = `states: {a: {TASK, next: b}, c: {type: Succeed}, b: {type: Wait, event: ok, duration: 48h,
		resultPath: $.ok, next: d, catch: [{errorType: Fission.Timeout, next: c}]},
		d: {type: Wait, event: ok, duration: 1h, resultPath: $.again, end: true}}`
	p := begin(t, spec, `{}`)
	p.send("ok", "key", "1")
	p.send("ok", "key", "2")
	p.succeeds("a", `{}`)
	p.send("ok", "", "3")
	p.ends(`{"ok":1,"again":3}`)

	p = begin(t, spec, `{}`)
	p.succeeds("a", `{}`)
	p.waits(48 * time.Hour)
	p.ends(`{"errorType":"Fission.Timeout","cause":"the event \"ok\" did not come within 48h"}`)
}

func TestTimeouts(t *testing.T) {
	const year, states = 365 * 24 * time.Hour, `states: {a: {type: Wait, duration: 8760h, next: b}, b: {TASK, end: true}}`
	p := begin(t, states, `{}`)
	p.waits(year)
	p.pending("b")
	p.waits(DefaultTimeout)
	p.ends("TimedOut " + api.ErrorTimeout)
	p.apply(Fact{Kind: Retried})
	p.succeeds("b", "1")
	p.ends("1")

	p = begin(t, "timeout: 8761h, "+states, `{}`)
	p.waits(year)
	p.apply(Fact{Kind: Resumed})
	p.waits(time.Hour)
	p.ends("TimedOut " + api.ErrorTimeout)
}

func TestARetryRepeatsOnlyWhatHasNotSucceeded(t *testing.T) {
	p := begin(t, `defaultRetry: {maxAttempts: 2, jitter: false}, states: {b: {type: Fail},
		a: {`+each+`, maxConcurrency: 3, end: true, catch: [{errorType: Fission.All, next: b}]}}`, `[0,1,2,3,4]`)
	p.succeeds("a/0/x", "10")
	p.fails("a/1/x", "No")
	p.ends("Failed " + api.ErrorFailed)
	p.apply(Fact{Kind: Answered, Step: "a/2/x", Attempt: 1, Data: json.RawMessage("12")}) // It was under way.
	p.apply(Fact{Kind: Retried, Revisions: map[string]int{"f": 2}})
	var calls []string
	for call := range p.Calls() {
		calls = append(calls, fmt.Sprint(call.Key, " ", call.Attempt))
	}
	if want := []string{"uid/a/1/x/1 2", "uid/a/3/x/1 1", "uid/a/4/x/1 1"}; !slices.Equal(calls, want) {
		t.Fatalf("the calls are %q, want %q", calls, want)
	}
	p.fails("a/1/x", api.ErrorFunction)
	p.waits(time.Second) // It has all its attempts again.
	for _, i := range []string{"1", "3", "4"} {
		p.succeeds("a/"+i+"/x", "1"+i)
	}
	p.ends("[10,11,12,13,14]")
}

func TestARunThatHasCompensatedCannotBeRetried(t *testing.T) {
	p := begin(t, `states: {a: {TASK, end: true, catch: [{errorType: Fission.All, next: refund}]},
		refund: {TASK, next: b}, b: {type: Fail}}`, `{}`)
	p.fails("a", "No")
	p.succeeds("refund", "1")
	p.apply(Fact{Kind: Retried})
	p.ends("Failed " + api.ErrorFailed)
}
