package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// Check has the controller check the steps without storing them, and returns all that it refuses. A function that
// stays as it is gets checked too if its environment changes, as that may no longer be able to run it.
func (p *Plan) Check(ctx context.Context) error {
	_, err := p.checkWith(ctx, func(unchanged api.Object) bool {
		fn, ok := unchanged.(*api.Function)
		return ok && p.steps[fn.Spec.Environment.Key(api.KindEnvironment)] != nil
	})
	return err
}

// Review is Check for all that the specs state, changed or not. It also returns what the cluster would not honour.
func (p *Plan) Review(ctx context.Context) (warnings specdir.Problems, _ error) {
	// A package that is unchanged has nothing to warn of, and may be large.
	steps, err := p.checkWith(ctx, func(unchanged api.Object) bool { return api.KindOf(unchanged) != api.KindPackage })
	for _, step := range steps {
		for _, warning := range step.Warnings {
			warnings = append(warnings, step.source.Problem("", "%s", warning))
		}
	}
	return warnings, err
}

// checkWith makes a dry run of the steps, and of writing again those unchanged objects that are wanted.
func (p *Plan) checkWith(ctx context.Context, wanted func(unchanged api.Object) bool) ([]*Step, error) {
	steps := slices.Clone(p.Steps)
	for _, document := range p.Directory.Documents {
		if key := api.KeyOf(document.Object); p.steps[key] == nil && p.live[key] != nil && wanted(p.live[key]) {
			step := Updating(p.live[key].DeepCopyObject().(api.Object), "")
			step.Object.SetResourceVersion("")
			step.source = document.Source
			steps = append(steps, step)
		}
	}
	return steps, p.submit(ctx, steps, nil, api.DryRun)
}

// RollTogether has Apply change nothing that serves until all of the specs' functions have passed. With nothing
// to write, that concerns only those whose latest version is not known to serve.
func (p *Plan) RollTogether(rollout api.Rollout) {
	p.Rollout = rollout
	p.Rollout.Together = true
	for _, fn := range specdir.Objects[*api.Function](p.Directory) {
		live, _ := p.live[api.KeyOf(fn)].(*api.Function)
		serves := live != nil && live.Status.Rollout.ServingVersion != "" &&
			meta.IsStatusConditionTrue(live.Status.Conditions, api.ConditionUpToDate)
		if len(p.Steps) > 0 || !serves || rollout.Check != "" {
			p.Rollout.Functions = append(p.Rollout.Functions, api.Reference{Namespace: fn.Namespace, Name: fn.Name})
		}
	}
}

// Apply carries out the steps as one change; archives must have been uploaded. Follow, which may be nil, hears of
// the builds that come before the change is stored. Once Apply has returned, the change is stored or never will be.
func (p *Plan) Apply(ctx context.Context, follow func(api.BuildProgress)) error {
	err := Retry(func() error {
		return p.submit(ctx, p.Steps, func(progress api.BuildProgress) {
			if step := p.steps[progress.Package.Key(api.KindPackage)]; step != nil {
				step.built = true
			}
			if follow != nil {
				follow(progress)
			}
		})
	})
	if err == nil {
		warn(p.client, p.Steps)
	} else if ctx.Err() != nil && len(p.Steps) > 0 {
		// The controller may be storing it just now. An empty change waits for that.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
		_, _ = p.client.Apply(ctx, nil)
	}
	return err
}

// submit puts each refusal at its place in the specs.
func (p *Plan) submit(ctx context.Context, steps []*Step, follow func(api.BuildProgress), options ...api.WriteOption,
) error {
	for _, step := range steps {
		if err := p.keepBuild(ctx, step); err != nil {
			return err
		}
	}
	err := submit(ctx, p.client, steps, &p.Rollout, follow, options...)
	var problems specdir.Problems
	for _, step := range steps {
		if len(step.Overlaps) > 0 {
			problems = append(problems, p.overlapProblem(ctx, step))
		} else if Refused(step.Err()) {
			problems = append(problems, step.source.Explain(step.Err())...)
		}
	}
	return cmp.Or(problems.Err(), err)
}
