package cmdflags

import (
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/server/api"
)

// InvocationModeFlag adds --invocation-mode. What it returns applies it to a route.
func InvocationModeFlag(cmd *cobra.Command) func(*api.HTTPTriggerSpec) {
	var mode api.InvocationMode
	cmdutil.Choice(cmd, &mode, "invocation-mode", "", "Whether callers wait, or get 202 once the request is stored",
		api.InvokeSync, api.InvokeAsync)
	return func(spec *api.HTTPTriggerSpec) {
		cmdutil.Set(cmd.Flags(), "invocation-mode", &spec.InvocationMode, mode)
		if mode == api.InvokeSync {
			spec.InvocationMode = ""
		}
	}
}

// AsyncFlags say how a function's asynchronous calls are run.
type AsyncFlags struct {
	flags *pflag.FlagSet
	given api.AsyncPolicy
	age   time.Duration
}

// Add adds the flags to a command.
func (a *AsyncFlags) Add(f *cmdutil.Factory, cmd *cobra.Command) {
	a.flags = cmd.Flags()
	a.flags.Var(Count{&a.given.MaxAttempts, 1}, "async-retry-max-attempts",
		"Most attempts at an asynchronous call, the first included (default: enough for 30 minutes)")
	a.flags.DurationVar(&a.age, "async-max-age", 0, "How long an asynchronous call may be tried for (default 6h)")
	destination := func(outcome string, to *api.CallDestination) {
		name := "async-on-" + outcome
		a.flags.StringVar(&to.Function, name, "", "A `function` that gets each asynchronous call that ends in "+outcome)
		f.CompleteFlag(cmd, name, api.KindFunction)
		a.flags.StringVar(&to.Topic, name+"-topic", "", "A `topic` that gets each asynchronous call that ends in "+outcome)
	}
	destination("success", &a.given.OnSuccess)
	destination("failure", &a.given.OnFailure)
}

// Apply changes what the flags name. An empty value or "-" takes a destination away.
func (a *AsyncFlags) Apply(policy *api.AsyncPolicy) error {
	if a.flags.Changed("async-max-age") && (a.age < time.Second || a.age > api.MaxCallWait) {
		return cmdutil.Usagef("--async-max-age must be from 1s to 168h")
	}
	cmdutil.Set(a.flags, "async-max-age", &policy.MaxAge, a.age.String())
	cmdutil.Set(a.flags, "async-retry-max-attempts", &policy.MaxAttempts, a.given.MaxAttempts)
	for name, field := range map[string]*string{
		"async-on-success": &policy.OnSuccess.Function, "async-on-success-topic": &policy.OnSuccess.Topic,
		"async-on-failure": &policy.OnFailure.Function, "async-on-failure-topic": &policy.OnFailure.Topic,
	} {
		cmdutil.Set(a.flags, name, field, a.flags.Lookup(name).Value.String())
		if *field == "-" {
			*field = ""
		}
	}
	return nil
}
