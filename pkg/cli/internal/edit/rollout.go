package edit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// Apply carries out a plan, and shows the builds that come before it is stored. It calls loading before and after each.
func Apply(ctx context.Context, s *session.Session, planned *plan.Plan, loading func()) (err error) {
	news, releases := make(chan api.BuildProgress), releaseLog{Session: s}
	loading()
	go func() {
		defer close(news)
		err = planned.Apply(ctx, func(progress api.BuildProgress) {
			if progress.Release.Name != "" {
				releases.show(progress)
			} else {
				news <- progress
			}
		})
	}()
	for {
		stop := s.IO.Busy("Starting")
		first, building := <-news
		stop()
		if !building {
			break
		}
		_ = s.IO.Step("Building", func() error { return showBuilds(s, first, news) }) // The change reports a failure.
		loading()
	}
	rejected, _ := errors.AsType[plan.Rejected](err)
	releases.conclude(rejected.Failures)
	for i, failure := range rejected.Failures {
		if headline, _, cut := strings.Cut(failure.Message, ":\n"); cut && failure.Reason == api.ReasonBuildFailed &&
			s.IO.Verbosity > 0 {
			rejected.Failures[i].Message = headline + ", as shown above"
		}
	}
	return err
}

// showBuilds returns once no build is running.
func showBuilds(s *session.Session, progress api.BuildProgress, news <-chan api.BuildProgress) (err error) {
	running := map[api.Reference]bool{}
	for open := true; open; progress, open = <-news {
		showOutput(s, progress.Output)
		running[progress.Package] = true
		if !progress.Status.InProgress() {
			delete(running, progress.Package)
		}
		if progress.Status == api.BuildFailed {
			err = ErrBuildFailed
		}
		if len(running) == 0 {
			return err
		}
	}
	return ErrBuildFailed
}

// AwaitRollout waits until each function serves a stored change, or has failed to. The failure of a version that
// was forced, and one for which tolerated returns true, is only a warning.
func AwaitRollout(
	ctx context.Context, s *session.Session, rollout api.Rollout, tolerated func(api.RolloutFailure) bool,
) error {
	client, err := s.Client(ctx)
	if err != nil || len(rollout.Functions) == 0 {
		return err
	}
	stop := s.IO.Busy("Loading")
	releases := releaseLog{Session: s}
	failures, err := client.AwaitChange(ctx, rollout, releases.show)
	stop()
	releases.conclude(failures)
	if err != nil {
		return fmt.Errorf("the change is stored, but whether it loads is not known: %w", err)
	}
	var fatal plan.Failures
	for _, failure := range failures {
		forced := rollout.Force && !failure.Kept && failure.Reason != api.ReasonSuperseded
		if !forced && (tolerated == nil || !tolerated(failure)) {
			fatal = append(fatal, failure)
		} else if forced || !failure.AwaitsObject() { // The write of a new function has warned of that.
			s.IO.Warnf("%v", failure)
		}
	}
	if len(fatal) == 0 {
		return nil
	}
	return fatal
}

// withRollout names a function, and those that share its code, as the ones that the steps roll out.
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
// A function that they have created may still lack a Secret or its environment.
func (d Deployer) finish(ctx context.Context, c *Code, steps []*plan.Step, created bool) error {
	p := written[*api.Package](steps)
	if fn := written[*api.Function](steps); p == nil && c.NoWait && fn != nil {
		p, _ = get[*api.Package](ctx, d, fn.Spec.Package.PackageRef.Reference) // An earlier build may be under way.
	}
	if err := d.Await(ctx, c, p); err != nil || c.NoWait && p != nil && p.Status.BuildStatus.InProgress() {
		return err
	}
	return AwaitRollout(ctx, d.Session, plan.RolloutOf(steps), func(failure api.RolloutFailure) bool {
		return created && failure.AwaitsObject()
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
	return d.finish(ctx, &f.Code, steps, false)
}

// Rebuild builds a package's source again, and waits for its functions to load the result.
func (d Deployer) Rebuild(ctx context.Context, stated *Package, askForBuild func(*api.Package) error) error {
	return d.writePackage(ctx, stated, func() ([]*plan.Step, error) {
		p, users, err := d.packageAndUsers(ctx, stated.Name)
		if err != nil {
			return nil, err
		}
		step := plan.Updating(p, fmt.Sprintf("Retrying build for pkg %s.", p.Name))
		return d.withRollout([]*plan.Step{step}, &Function{}, users), askForBuild(p)
	})
}
