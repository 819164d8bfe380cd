package trigger

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

type canary = *api.CanaryConfig

// Canary is the canary command.
func Canary(f *cmdutil.Factory) *cobra.Command {
	edit := editor[canary]{
		flags:    func(cmd *cobra.Command) func(canary) error { return canaryFlags(f, cmd) },
		required: []string{"httptrigger", "newfunction", "oldfunction"},
		initial:  &api.CanaryConfig{Spec: standardCanary()},
		created:  "canary config '%s' created",
		updated:  "canary config '%s' updated",
		check:    func(ctx context.Context, obj canary) error { return checkRoute(ctx, f, obj) },
	}
	resource := cmdutil.Resource[canary]{Command: "canary", Sample: "rollout", Columns: view.CanaryColumns(),
		Deleted: func(namespace, name string) string {
			return fmt.Sprintf("canaryconfig '%s.%s' deleted", name, namespace)
		}}
	return cmdutil.Group("canary canary-config", "Move a route to new code step by step, and back if that fails",
		edit.create(f, "Start a canary",
			"fission canary create rollout --httptrigger hello --oldfn hello@1 --newfn hello@2 "+
				"--step 25 --increment-interval 1m"),
		getCommand(f, resource),
		edit.update(f, "Change a canary; one that has ended starts again", "fission canary update rollout --threshold 5"),
		resource.Wait(f),
		resource.Delete(f),
		resource.List(f),
	)
}

// standardCanary spells out the defaults, as Fission's files do.
func standardCanary() api.CanaryConfigSpec {
	var unset api.CanaryConfigSpec
	return api.CanaryConfigSpec{
		WeightIncrement: unset.Step(), Duration: api.CanaryInterval, FailureThreshold: new(unset.Threshold()),
	}
}

func canaryFlags(f *cmdutil.Factory, cmd *cobra.Command) func(canary) error {
	given, flags := standardCanary(), cmd.Flags()
	flags.StringVar(&given.Trigger, "httptrigger", "", "The route, which has a weight for both functions")
	flags.StringVar(&given.NewFunction, "newfunction", "", "Where the weight goes, as `NAME` or NAME@REVISION")
	flags.StringVar(&given.OldFunction, "oldfunction", "", "Where the weight comes from, as `NAME` or NAME@REVISION")
	flags.IntVar(&given.WeightIncrement, "increment-step", given.WeightIncrement, "Points of weight to move at each step")
	flags.StringVar(&given.Duration, "increment-interval", given.Duration, "Time between steps")
	flags.IntVar(given.FailureThreshold, "failure-threshold", *given.FailureThreshold,
		"Percentage of failed requests past which it rolls back")
	cmdutil.Alias(flags, "httptrigger", "route")
	cmdutil.Alias(flags, "newfunction", "newfn")
	cmdutil.Alias(flags, "oldfunction", "oldfn")
	cmdutil.Alias(flags, "increment-step", "step")
	cmdutil.Alias(flags, "increment-interval", "interval", "internal")
	cmdutil.Alias(flags, "failure-threshold", "threshold")
	f.CompleteFlag(cmd, "httptrigger", api.KindHTTPTrigger)
	f.CompleteFlag(cmd, "newfunction", api.KindFunction)
	f.CompleteFlag(cmd, "oldfunction", api.KindFunction)
	return func(obj canary) error {
		if given.WeightIncrement == 0 { // In an object that would stand for the default.
			return cmdutil.Usagef("--increment-step must be between 1 and 100, such as 20")
		}
		cmdutil.Set(flags, "httptrigger", &obj.Spec.Trigger, given.Trigger)
		cmdutil.Set(flags, "newfunction", &obj.Spec.NewFunction, given.NewFunction)
		cmdutil.Set(flags, "oldfunction", &obj.Spec.OldFunction, given.OldFunction)
		cmdutil.Set(flags, "increment-step", &obj.Spec.WeightIncrement, given.WeightIncrement)
		cmdutil.Set(flags, "increment-interval", &obj.Spec.Duration, given.Duration)
		cmdutil.Set(flags, "failure-threshold", &obj.Spec.FailureThreshold, given.FailureThreshold)
		return nil
	}
}

func checkRoute(ctx context.Context, f *cmdutil.Factory, obj canary) error {
	route, err := cmdutil.Get[*api.HTTPTrigger](ctx, f, obj.Spec.Trigger)
	if err != nil {
		return err
	}
	return obj.Spec.Fits(route)
}
