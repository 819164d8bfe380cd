package deploy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// maxFailures is how many functions' causes one command shows.
const maxFailures = 5

// AwaitRollout waits until the latest version of each function serves or has failed.
// A failure for which tolerated returns true is only a warning.
func AwaitRollout(
	ctx context.Context, s *session.Session, functions []api.Reference, tolerated func(api.RolloutFailure) bool,
) error {
	client, err := s.Client(ctx)
	if err != nil || len(functions) == 0 {
		return err
	}
	stop := s.IO.Busy("Loading")
	failures, err := client.AwaitRollout(ctx, functions)
	if stop(); err != nil {
		return fmt.Errorf("the change is stored, but whether it loads is not known: %w", err)
	}
	var causes []error
	heldBack := 0
	for _, failure := range failures {
		switch {
		case failure.Reason == "HeldBack" && slices.ContainsFunc(failures, isOwnFailure):
			heldBack++
		case tolerated != nil && tolerated(failure):
			if !strings.HasSuffix(failure.Reason, "Missing") { // The write has warned of that.
				s.IO.Warnf("%v", failure)
			}
		default:
			causes = append(causes, failure)
		}
	}
	if more := len(causes) - maxFailures; more > 0 {
		causes = append(causes[:maxFailures], fmt.Errorf("%d more have failed; see them with: fission fn list", more))
	}
	if heldBack > 0 {
		causes = append(causes, fmt.Errorf("functions that stay as they were until all load: %d", heldBack))
	}
	return errors.Join(causes...)
}

func isOwnFailure(failure api.RolloutFailure) bool { return failure.Reason != "HeldBack" }

// withRollout has the steps stored on the terms that a user gave for a function, and for those that share its code.
func (d Deployer) withRollout(steps []*plan.Step, f *Function, others []*api.Function) []*plan.Step {
	rollout := api.Rollout{Check: f.Check, Force: f.Force}
	if f.Name != "" {
		rollout.Functions = []api.Reference{{Namespace: d.Namespace(), Name: f.Name}}
	}
	for _, fn := range others {
		rollout.Functions = append(rollout.Functions, api.Reference{Namespace: fn.Namespace, Name: fn.Name})
	}
	if len(steps) > 0 {
		steps[len(steps)-1].Rollout = rollout
	}
	return steps
}

// finish follows the build that the steps have started, if any, and then waits for their functions to load.
func (d Deployer) finish(ctx context.Context, c *Code, steps []*plan.Step, tolerate bool) error {
	p := written[*api.Package](steps)
	if fn := written[*api.Function](steps); p == nil && c.NoWait && fn != nil {
		p, _ = get[*api.Package](ctx, d, fn.Spec.Package.PackageRef.Reference) // An earlier build may be under way.
	}
	if err := d.Await(ctx, c, p); err != nil || c.NoWait && p != nil && p.Status.BuildStatus.InProgress() {
		return err
	}
	return AwaitRollout(ctx, d.Session, plan.RolloutOf(steps).Functions, func(failure api.RolloutFailure) bool {
		return tolerate && !failure.Kept
	})
}

// UpdateSettings changes a function and nothing else, and waits for it to load.
func (d Deployer) UpdateSettings(ctx context.Context, f *Function) error {
	steps, err := d.write(ctx, func() ([]*plan.Step, error) {
		fn, err := get[*api.Function](ctx, d, api.Reference{Name: f.Name})
		if err != nil {
			return nil, err
		}
		return d.withRollout([]*plan.Step{plan.Updating(fn, "")}, f, nil), f.edit(fn)
	})
	if err != nil {
		return err
	}
	return d.finish(ctx, &f.Code, steps, f.Force)
}

// Rebuild builds a package's source again, and waits for its functions to load the result.
func (d Deployer) Rebuild(ctx context.Context, stated *Package, askForBuild func(*api.Package) error) error {
	return d.writePackage(ctx, stated, func() ([]*plan.Step, error) {
		p, err := get[*api.Package](ctx, d, api.Reference{Name: stated.Name})
		if err != nil {
			return nil, err
		}
		users, err := d.otherUsers(ctx, p, "")
		if err != nil {
			return nil, err
		}
		step := plan.Updating(p, fmt.Sprintf("Retrying build for pkg %s.", p.Name))
		return d.withRollout([]*plan.Step{step}, &Function{}, users), askForBuild(p)
	})
}
