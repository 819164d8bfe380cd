package e2e

import (
	"errors"
	"regexp"
	"slices"
	"testing"
)

func TestModelScriptsAreSeededAndTakeEveryAction(t *testing.T) {
	mt := &modelTest{steps: 30, only: regexp.MustCompile(""), skip: regexp.MustCompile("^$")}
	taken := map[*modelAction]bool{}
	for seed := range 200 {
		script := mt.generate(seed)
		parsed, err := parseModelScript(mt.generate(seed).String())
		must(t, err)
		if parsed.String() != script.String() {
			t.Fatalf("the seed %d gave\n%s\nand then\n%s", seed, script, parsed)
		}
		for _, step := range script {
			taken[step.modelAction] = true
		}
	}
	for _, action := range modelActions {
		if !taken[action] {
			t.Errorf("no script takes the action %s", action.name)
		}
	}
}

func TestModelFindingsShrinkToTheStepsThatCauseThem(t *testing.T) {
	script, err := parseModelScript("lambda; timer; publish; declare; worker 500; restore; resume")
	must(t, err)
	try := func(script modelScript) *modelFinding {
		has := func(name string) bool {
			return slices.ContainsFunc(script, func(step modelStep) bool { return step.name == name })
		}
		switch {
		case has("timer") && has("restore"):
			return &modelFinding{by: "this", err: errors.New("found"), script: script}
		case has("publish"):
			return &modelFinding{by: "another", err: errors.New("found"), script: script}
		}
		return nil
	}
	if got := shrinkFinding(try(script), try).script.String(); got != "timer; restore" {
		t.Errorf("got %s", got)
	}
}
