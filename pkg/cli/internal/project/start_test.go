package project

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

func TestAChoiceOutlastsDeploymentsAndAGuessFollowsTheCode(t *testing.T) {
	type start = descriptor.Start
	a, b := start{Entrypoint: "a.js", Kind: api.App}, start{Entrypoint: "b.handler", Kind: api.Lambda}
	oldB := start{Entrypoint: b.Entrypoint, Kind: api.LambdaV1}
	finds := func(s start) descriptor.Project { return descriptor.Project{Start: s} }
	both := descriptor.Project{Candidates: []start{a, b}}
	type run struct {
		flags   StartFlags
		found   descriptor.Project
		failure error
		want    start
		refusal string
	}
	for name, runs := range map[string][]run{
		"a guess follows the code":           {{found: finds(a), want: a}, {found: finds(b), want: b}},
		"a second entry is no reason to ask": {{found: finds(a), want: a}, {found: both, want: a}, {found: both, want: a}},
		"a candidate brings its kind": {
			{found: both, refusal: "--entrypoint a.js\n  --entrypoint b.handler"},
			{flags: StartFlags{Entrypoint: &b.Entrypoint}, found: both, want: b},
			{found: both, want: b},
			{flags: StartFlags{Entrypoint: new("")}, found: finds(a), want: a},
		},
		"a command needs no detection": {
			{failure: errors.New("nothing to start"), refusal: "nothing to start"},
			{flags: StartFlags{Command: new("./run")}, failure: errors.New("nothing to start"), want: start{Command: "./run"}},
			{found: finds(a), want: start{Command: "./run"}},
			{flags: StartFlags{Command: new("")}, found: finds(a), want: a},
		},
		"a kind stays with its entry": {
			{flags: StartFlags{Kind: new(api.LambdaV1)}, found: finds(b), want: oldB},
			{found: finds(b), want: oldB},
			{found: finds(b), want: oldB},
			{flags: StartFlags{Kind: new(api.FunctionKind(""))}, found: finds(b), want: b},
			{flags: StartFlags{Kind: new(api.LambdaV1)}, found: finds(b), want: oldB},
			{flags: StartFlags{Command: new("./run")}, found: finds(b), want: start{Command: "./run"}},
		},
	} {
		var current, recorded start
		for i, r := range runs {
			got, detected, err := chooseStart(r.flags, current, recorded, r.found, r.failure)
			if got != r.want || (err != nil) != (r.refusal != "") || !strings.Contains(fmt.Sprint(err), r.refusal) {
				t.Errorf("%s, run %d: got %+v, %v; want %+v, %q", name, i+1, got, err, r.want, r.refusal)
			}
			if err == nil {
				current, recorded = got, detected
			}
		}
	}
}
