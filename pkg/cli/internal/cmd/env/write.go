package env

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/server/api"
)

type writeOptions struct {
	*cmdutil.Factory
	flags                  *pflag.FlagSet
	name                   string
	spec                   api.EnvironmentSpec
	runtimeEnv, builderEnv []string
	resources              cmdflags.ResourceFlags
	meta                   cmdflags.MetaFlags
}

func create(f *cmdutil.Factory) *cobra.Command {
	o := &writeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create an environment",
		Long: `Create an environment from a built-in runtime (--runtime), from any image that speaks
Fission's environment protocol (--image), or from a built-in runtime on your image (both).
An environment that is named after a built-in runtime needs neither.`,
		Example: "fission env create api --runtime node --poolsize 5\n" +
			"fission env create nodejs --image ghcr.io/fission/node-env",
	}
	cmdutil.Named(cmd, &o.name)
	o.addFlags(cmd)
	cmd.Flags().IntVar(&o.spec.Version, "version", 3,
		"Version of the environment protocol that the image speaks: 1, 2 or 3")
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.create(cmd.Context(), destination) }
	return cmd
}

func (o *writeOptions) create(ctx context.Context, destination func(context.Context) (plan.Destination, error)) error {
	environment := edit.NewEnvironment(o.name, "")
	if err := o.apply(environment); err != nil {
		return err
	}
	if runtime := &environment.Spec.Runtime; runtime.Builtin == "" && runtime.Image == "" {
		if runtime.Builtin = runtimes.Named(o.name); runtime.Builtin == "" {
			return cmdutil.Usagef("say what runs the functions: " +
				"--runtime node, python, go, java, rust, ruby, php or binary, or --image IMAGE")
		}
	}
	done := fmt.Sprintf("environment '%s' created", o.name)
	if !o.flags.Changed("poolsize") {
		done = fmt.Sprintf("poolsize setting default to %d\n%s", api.DefaultPoolsize, done)
	}
	to, err := destination(ctx)
	if err != nil {
		return err
	}
	return to.Write(ctx, plan.Creating(environment, done))
}

func update(f *cmdutil.Factory) *cobra.Command {
	o := &writeOptions{Factory: f}
	cmd := &cobra.Command{
		Use:     "update NAME",
		Short:   "Change an environment, and move its functions over",
		Example: "fission env update node --poolsize 5 --runtime-env TZ=UTC",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if _, err := cmdutil.Modify(cmd.Context(), f, o.name, o.apply); err != nil {
				return err
			}
			f.IO.Linef("environment '%s' updated", o.name)
			return nil
		},
	}
	f.Existing(cmd, api.KindEnvironment, &o.name)
	cmdutil.RequireChange(cmd)
	o.addFlags(cmd)
	return cmd
}

func (o *writeOptions) addFlags(cmd *cobra.Command) {
	flags, spec := cmd.Flags(), &o.spec
	o.flags = flags
	cmdutil.Choice(cmd, &spec.Runtime.Builtin, "runtime", "", "Built-in runtime", runtimes.Names()...)
	flags.StringVar(&spec.Runtime.Image, "image", "", "Image that runs the functions")
	flags.StringVar(&spec.Builder.Image, "builder", "", "Image that builds source packages")
	flags.StringVar(&spec.Builder.Command, "buildcmd", "", `Command that builds them (with --builder, by default "build")`)
	flags.Func("poolsize", "The `count` of instances kept ready for a function's first request; "+
		"auto is 3, and more after a burst (default auto)", o.setPoolsize)
	cmdutil.Choice(cmd, &spec.AllowedFunctionsPerContainer, "functions-per-container", "",
		"Whether functions share a pod", api.SingleFunction, api.InfiniteFunctions)
	flags.StringArrayVar(&o.runtimeEnv, "runtime-env", nil,
		"A variable for every function, as `KEY=VALUE`; repeat for more")
	flags.StringArrayVar(&o.builderEnv, "builder-env", nil, "A variable for every build, as `KEY=VALUE`; repeat for more")
	o.resources.Add(flags)
	flags.Int64Var(&spec.TerminationGracePeriod, "graceperiod", edit.DefaultGracePeriod,
		"Most `seconds` that a stopping instance may drain for")
	cmdutil.Alias(flags, "graceperiod", "period")
	flags.BoolVar(&spec.KeepArchive, "keeparchive", false, "Hand the runtime a zip as it is, such as a jar")
	flags.StringVar(&spec.ImagePullSecret, "imagepullsecret", "", "Secret for pulling the images")
	cmdutil.RefuseFlag(flags, "externalnetwork", "it concerns Istio; functions reach the network without it")
	o.meta.Add(flags)
}

func (o *writeOptions) setPoolsize(text string) (err error) {
	o.spec.Poolsize, o.spec.PoolGrows = api.DefaultPoolsize, text == "auto"
	if o.spec.PoolGrows {
		return nil
	}
	if o.spec.Poolsize, err = strconv.Atoi(text); err != nil {
		return errors.New("write a whole number, or auto")
	}
	return nil
}

func (o *writeOptions) apply(environment *api.Environment) (err error) {
	flags, spec, given := o.flags, &environment.Spec, &o.spec
	cmdutil.Set(flags, "version", &spec.Version, given.Version)
	cmdutil.Set(flags, "runtime", &spec.Runtime.Builtin, given.Runtime.Builtin)
	cmdutil.Set(flags, "image", &spec.Runtime.Image, given.Runtime.Image)
	cmdutil.Set(flags, "builder", &spec.Builder.Image, given.Builder.Image)
	cmdutil.Set(flags, "buildcmd", &spec.Builder.Command, given.Builder.Command)
	cmdutil.Set(flags, "poolsize", &spec.Poolsize, given.Poolsize)
	cmdutil.Set(flags, "poolsize", &spec.PoolGrows, given.PoolGrows)
	cmdutil.Set(flags, "functions-per-container", &spec.AllowedFunctionsPerContainer, given.AllowedFunctionsPerContainer)
	cmdutil.Set(flags, "graceperiod", &spec.TerminationGracePeriod, given.TerminationGracePeriod)
	cmdutil.Set(flags, "keeparchive", &spec.KeepArchive, given.KeepArchive)
	cmdutil.Set(flags, "imagepullsecret", &spec.ImagePullSecret, given.ImagePullSecret)
	// A built-in runtime keeps its own builder, whatever image that runs on.
	if given.Builder.Image != "" && spec.Runtime.Builtin == "" {
		spec.Builder.Command = cmp.Or(spec.Builder.Command, "build")
	}
	if flags.Changed("poolsize") && spec.Poolsize != spec.GenericInstances() {
		o.IO.Warnf("--poolsize has no effect below --version 3: the pool holds %d", spec.GenericInstances())
	}
	o.resources.Apply(&spec.Resources)
	return cmp.Or(
		setVariables(&spec.Runtime.Container, "runtime-env", o.runtimeEnv),
		setVariables(&spec.Builder.Container, "builder-env", o.builderEnv),
		o.meta.Apply(environment))
}

func setVariables(container **corev1.Container, flag string, pairs []string) (err error) {
	if len(pairs) == 0 {
		return nil
	}
	if *container == nil {
		*container = &corev1.Container{}
	}
	(*container).Env, err = cmdflags.Variables(flag, pairs, (*container).Env,
		func(variable corev1.EnvVar) string { return variable.Name },
		func(name, value string) corev1.EnvVar { return corev1.EnvVar{Name: name, Value: value} })
	return err
}
