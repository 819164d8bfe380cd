package specdir

import (
	"strings"
	"testing"
)

func given(text string) File {
	return File{Path: "-", Stdin: strings.NewReader(text), Namespace: "default", Warn: func(Problem) {}}
}

func TestEachMistakeInAWorkflowHasItsLineAndState(t *testing.T) {
	const task, end = "type: Task, function: {name: f}", "{startAt: x, states: {x: {type: Succeed}}}"
	for state, want := range map[string]string{
		task + ", end: true": "",
		task + ", next: a, catch: [{errorType: E, next: z}]":                      "",
		"type: Wait, duration: 365d, event: go, resultPath: $.go, end: true":      "",
		"type: Map, itemsPath: '$.a[*]', branches: [" + end + "], end: true":      "",
		"type: Choice, choices: [{variable: $.a, numericLessThan: 0.5, next: z}]": "",
		"type: Choice, choices: [{not: {variable: $.a, isNull: false}, next: z}]": "",

		"type: Pass, end: true":        "a.type: Unsupported",
		task:                           "a: Invalid value: give exactly one of",
		task + ", next: z, end: true":  "a: Invalid value: give exactly one of",
		task + ", next: zz":            `a.next: Invalid value: "zz": must be one`,
		task + ", end: true, cath: []": `a.cath: unknown field. Did you mean "catch"`,

		task + ", end: true, duration: 1s":                                         "a.duration: Forbidden",
		task + ", end: true, timeout: soon":                                        "a.timeout: Invalid",
		task + ", end: true, inputPath: order":                                     "a.inputPath: Invalid",
		task + ", end: true, resultPath: '$.a[['":                                  "a.resultPath: Invalid",
		task + ", end: true, retry: {maxAttempts: 0}":                              "a.retry.maxAttempts: Invalid",
		task + ", end: true, retry: {maxAttempts: many}":                           "a.retry.maxAttempts: expected",
		task + ", end: true, retry: {backoffBase: 2s, backoffCap: 1s}":             "a.retry.backoffCap: Invalid",
		task + ", next: z, catch: [{errorType: E, next: z}, {errorType: E}]":       "a.catch[1].errorType: Invalid",
		task + ", next: z, catch: [{errorType: Fission.Timout, next: z}]":          "a.catch[0].errorType: Invalid",
		task + ", next: z, catch: [{errorType: fission.all, next: z}]":             "a.catch[0].errorType: Invalid",
		task + ", next: z, catch: [{errorType: States.ALL, next: z}]":              "a.catch[0].errorType: Invalid",
		"type: Task, end: true":                                                    "a.function: Required",
		"type: Task, function: {name: f, alias: live}, end: true":                  "a.function.alias: unknown field",
		"type: Task, function: {functionweights: {f: 100}}, end: true":             "a.function: Invalid",
		"type: Wait, event: go, end: true":                                         "a.duration: Required",
		"type: Wait, duration: -1s, end: true":                                     "a.duration: Invalid",
		"type: Wait, duration: 99999999d, end: true":                               "a.duration: Invalid",
		"type: Wait, duration: 1s, resultPath: $.a, end: true":                     "a.resultPath: Forbidden",
		"type: Succeed, next: z":                                                   "a.next: Forbidden",
		"type: Choice, default: z":                                                 "a.choices: Required",
		"type: Choice, choices: [{variable: $.a, next: z}]":                        "a.choices[0]: Invalid",
		"type: Choice, choices: [{or: [{isNull: true}], next: z}]":                 "a.choices[0].or[0].variable: Required",
		"type: Map, branches: [" + end + "], end: true":                            "a.itemsPath: Required",
		"type: Map, itemsPath: $, branches: [" + end + ", " + end + "], end: true": "a.branches: Invalid",

		"type: Parallel, end: true, branches: [{startAt: x, states: {x: {" + task + ", next: z}}}]": "x.next: Invalid",
		"type: Parallel, end: true, branches: [{startAt: x, states: {x: {type: Map, end: true}}}]":  "x.type: Invalid",
	} {
		text := "startAt: s\r\nstates:\r\n  a: {" + state + "}\r\n  z: {type: Fail}\r\n" +
			"  s: {type: Choice, default: a, choices: [{variable: $.a, isNull: true, next: z}]}\r\n"
		_, err := given("\ufeff"+text).Workflow("", "order")
		placed := err != nil && strings.Contains(err.Error(), "-:3: spec.states.a") && strings.Contains(err.Error(), want)
		if want == "" && err != nil || want != "" && !placed {
			t.Errorf("{%s} gives %v, want %q", state, err, want)
		}
	}
}

func TestEveryStateAndAnEndMustBeReachable(t *testing.T) {
	const text = "startAt: a\nstates:\n  a: {type: Wait, duration: 1s, next: a}\n  b: {type: Succeed}"
	_, err := given(text).Workflow("order", "")
	for _, want := range []string{"-:1: spec.startAt", "to an end", "-:4: spec.states.b", "no way leads here"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestANamePicksOneOfSeveralWorkflows(t *testing.T) {
	const one = "kind: Workflow\nspec: {startAt: N, states: {N: {type: Fail}}}\nmetadata: {name: N}\n---\n"
	text := strings.ReplaceAll(one, "N", "a") + strings.ReplaceAll(one, "N", "b") +
		"kind: WorkflowRun\nmetadata: {name: r}\nspec: {workflowRef: b, input: {n: [1]}}"
	if _, err := given(text).Workflow("", ""); err == nil || !strings.Contains(err.Error(), "pick one with --name") {
		t.Errorf("with no name: %v", err)
	}
	if workflow, err := given(text).Workflow("b", ""); err != nil || workflow.Spec.StartAt != "b" {
		t.Error(workflow, err)
	}
	if _, err := given(text).Workflow("c", ""); err == nil {
		t.Error("one of two workflows was chosen by chance")
	}
	if run, err := given(text).Run(); err != nil || run.Name != "r" || string(run.Spec.Input) != `{"n":[1]}` {
		t.Error(run, err)
	}
}
