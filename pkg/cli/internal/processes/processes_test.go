package processes_test

import (
	"fmt"
	"strings"
	"testing"

	"fission.local/fission/pkg/cli/internal/processes"
	"fission.local/fission/pkg/server/api"
)

// set reads "a=1 b=", and takes a pair that begins with "--" only if flags is set.
func set(text string, flags bool) processes.Set {
	all := processes.Set{}
	for pair := range strings.FieldsSeq(text) {
		pair, isFlag := strings.CutPrefix(pair, "--")
		if name, command, _ := strings.Cut(pair, "="); isFlag == flags {
			all[name] = command
		}
	}
	return all
}

func TestAChoiceLastsAndAllElseFollowsTheProcfile(t *testing.T) {
	for steps, want := range map[string]string{
		"release=1 a=1; release=2 b=1":                    "2 map[b:1]",
		"a=1 --a=own; a=2":                                " map[a:own]",
		"release=1 a=1 --release= --a=; release=2 a=2":    " map[]",
		"--a=own; b=1":                                    " map[a:own b:1]",
		"a=1 --a=own; a=1 --a=1; a=2":                     " map[a:2]",
		"; release=1 a=1; rollback; release=1 a=1":        "1 map[a:1]",
		"release=1 a=1; release=2; rollback; release=3":   "3 map[]",
		"a=1 --a=own --b=own; a=2 c=1; rollback; a=3 c=1": " map[a:own b:own c:1]",
	} {
		fn, earlier := &api.Function{}, api.FunctionSpec{}
		for step := range strings.SplitSeq(steps, "; ") {
			before := fn.DeepCopy()
			if step == "rollback" {
				fn.Spec = earlier
				processes.RolledBack(fn, before)
			} else {
				processes.Choose(fn, set(step, true), set(step, false))
			}
			earlier = before.Spec
		}
		if got := fmt.Sprint(fn.Spec.Release, " ", fn.Spec.Workers); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}

// A step is a deploy to staging that is then promoted, or with "own", a deploy to production.
func TestAPromotionLeavesTheTargetsOwnChoices(t *testing.T) {
	for steps, want := range map[string]string{
		"release=1 a=1; release=2 b=1":                       "2 map[b:1]",
		"own --release=own; --release=seed":                  "own map[]",
		"a=1; own a=1 --a= --b=own; a=2; a=3":                " map[b:own]",
		"--release=1; --release=2":                           "2 map[]",
		"a=1 --a=; a=1 --a=1":                                " map[a:1]",
		"--release=1; own a=1":                               "1 map[a:1]",
		"--release=1; own --release=own; --release=2":        "own map[]",
		"--release=1; --release=2; rollback; --release=3":    "3 map[]",
		"own --release=own; a=1; rollback; --release=3 a=2 ": "own map[a:2]",
	} {
		staging, production, earlier := &api.Function{}, &api.Function{}, api.FunctionSpec{}
		for step := range strings.SplitSeq(steps, "; ") {
			before := production.DeepCopy()
			switch deploy, own := strings.CutPrefix(step, "own "); {
			case step == "rollback":
				production.Spec = earlier
				processes.RolledBack(production, before)
			case own:
				processes.Choose(production, set(deploy, true), set(deploy, false))
			default:
				processes.Choose(staging, set(deploy, true), set(deploy, false))
				processes.Promote(production, staging)
			}
			earlier = before.Spec
		}
		if got := fmt.Sprint(production.Spec.Release, " ", production.Spec.Workers); got != want {
			t.Errorf("%s: got %q, want %q", steps, got, want)
		}
	}
}
