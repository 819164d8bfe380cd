// Package deploy holds "fission deploy", which puts an ordinary app live as it is.
package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/variables"
	"fission.local/fission/pkg/server/api"
)

type options struct {
	*cmdutil.Factory
	flags     *pflag.FlagSet
	access    cmdflags.AccessFlags
	async     cmdflags.AsyncFlags
	cors      cmdflags.CORSFlags
	applyMode func(*api.HTTPTriggerSpec)
	// appFlags are those that describe the app, which specs would otherwise do.
	appFlags           []string
	app                func() *project.App
	image              func() project.ImageFlags
	address            project.Address
	variables          []string
	sources            variables.Flags
	envFilePath, stage string
	envFile            *variables.EnvFile
	spec, dry          bool
	specDir            string
	format             cmdutil.Format
	rollout            api.Rollout
}

// Command is "fission deploy".
func Command(f *cmdutil.Factory) *cobra.Command {
	o := &options{Factory: f}
	cmd := &cobra.Command{
		Use:   "deploy [DIR]",
		Short: "Put an app live as it is, and print its URL",
		Long: `Find the language, the package manager and the entry of the app in a folder, build it,
and send it every request for its address. Run it again to update the app: settings that
no flag names are kept. An update that does not build, start or pass its check changes nothing.

A folder that has specs is deployed as they say.`,
		Example: `fission deploy
fission deploy apps/api --name api --env-var MODE=live -o json
fission deploy --stage staging --env-file .env
fission deploy --command 'node server.js' --host shop.example.com`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), append(args, ".")[0]) },
	}
	o.flags, o.app = cmd.Flags(), cmdflags.AppFlags(f, cmd)
	o.image = cmdflags.ImageFlags(cmd)
	o.access.Add(f, cmd)
	o.async.Add(f, cmd)
	o.cors.Add(o.flags)
	o.applyMode = cmdflags.InvocationModeFlag(cmd)
	o.flags.StringVar(&o.address.Host, "host", "", "Serve this `host` (default on a local cluster: NAME.localhost)")
	o.flags.StringVar(&o.address.Prefix, "prefix", "", "Serve this `path` and all below it (default after install: /NAME)")
	o.flags.StringArrayVar(&o.variables, "env-var", nil,
		"An environment variable, as `KEY=VALUE`, or KEY- to remove it; repeat for more")
	o.sources.Add(o.flags)
	o.flags.VisitAll(func(flag *pflag.Flag) { o.appFlags = append(o.appFlags, flag.Name) })

	cmdflags.RolloutFlags(o.flags, &o.rollout.Check, &o.rollout.Force, "")
	o.flags.StringVar(&o.envFilePath, "env-file", "", "A dotenv `file`, whose variables are kept in the secret NAME-env")
	cmdutil.StageFlag(cmd, &o.stage)
	o.flags.BoolVar(&o.spec, "spec", false, "Write the same as specs, in DIR/specs, not to the cluster")
	o.flags.BoolVar(&o.dry, "dry", false, "Print those specs, and write nothing")
	o.flags.StringVar(&o.specDir, "specdir", "", "The spec `directory`")
	cmdutil.Hide(o.flags, "specdir")
	cmdutil.OutputFlag(cmd, &o.format)
	cmd.MarkFlagsMutuallyExclusive("output", "spec")
	cmd.MarkFlagsMutuallyExclusive("output", "dry")
	cmd.MarkFlagsMutuallyExclusive("stage", "spec")
	cmd.MarkFlagsMutuallyExclusive("stage", "dry")
	return cmd
}

func (o *options) run(ctx context.Context, path string) error {
	specs, saving := cmp.Or(o.specDir, project.SpecsOf(path)), o.spec || o.dry
	if specs != "" && !saving && !specdir.OnlyDeclares(specs) {
		return o.deploySpecs(ctx, specs)
	}
	app := o.app()
	app.EditRoute = func(route *api.HTTPTrigger) error {
		o.applyMode(&route.Spec)
		o.cors.Apply(o.flags, &route.Spec)
		return o.access.Apply(route)
	}
	app.Address, app.Image = o.address, o.image()
	app.EditFunction = func(fn *api.Function) error {
		o.rollout.SetCheck(&fn.Spec)
		return cmp.Or(o.async.Apply(&fn.Spec.Async), o.editVariables(app, &fn.Spec))
	}
	if err := app.Open(path); err != nil {
		return err
	}
	if err := o.readEnvFile(app.Name); err != nil {
		return err
	}
	if saving {
		if o.envFile != nil {
			o.IO.Notef("The specs name secret %q and hold none of its values, so deploy with --env-file too", o.envFile.Secret)
		}
		return cmdflags.SaveApp(ctx, o.Factory, app, cmp.Or(specs, app.DefaultSpecs()), o.dry)
	}
	if err := o.enterStage(app, specs); err != nil {
		return err
	}
	return o.deployApp(ctx, app)
}

func (o *options) deployApp(ctx context.Context, app *project.App) error {
	d, err := edit.InCluster(ctx, o.Session)
	if err != nil {
		return err
	}
	if app.Router, err = project.FindRouter(ctx, o.Session); err != nil {
		return err
	}
	if err := app.Prepare(ctx, d); err != nil {
		return err
	}
	if err = o.publishApp(ctx, app); app.LearnFrom(err) {
		return o.publishApp(ctx, app)
	}
	return err
}

func (o *options) publishApp(ctx context.Context, app *project.App) error {
	directory, err := app.Load(ctx)
	defer directory.Close() //nolint:staticcheck // There is one beside an error too.
	if err != nil {
		return err
	}
	if err := app.CreateEnvironment(ctx); err != nil {
		return err
	}
	// Prepare and Load have chosen only names that are the app's to take.
	return o.publish(ctx, directory, plan.Options{AllowConflicts: true}, app.Router)
}

func (o *options) deploySpecs(ctx context.Context, path string) error {
	refused := slices.DeleteFunc(slices.Clone(o.appFlags), func(flag string) bool { return flag == "public" })
	if err := cmdutil.Refuse(o.flags, "the specs in "+path+" say what to deploy", refused...); err != nil {
		return fmt.Errorf("%w\nTo change the specs, add --spec", err)
	}
	directory, err := specdir.Load(specdir.Options{Path: path, Namespace: o.Namespace(), Stage: o.stage}, true)
	defer directory.Close() //nolint:staticcheck // There is one beside an error too.
	if err != nil {
		return err
	}
	if err := o.openPreview(directory); err != nil {
		return err
	}
	router, err := project.FindRouter(ctx, o.Session)
	if err != nil {
		return err
	}
	if err := o.readEnvFile(specdir.Label(directory.Deployment.Name, "app")); err != nil {
		return err
	}
	o.IO.Notef("Found specs in %s", path)
	project.WarnOfProcfile(o.IO, directory)
	if s := directory.Stage; s.Name != "" {
		o.IO.Notef("%s", s.Describe())
	}
	return o.publish(ctx, directory, plan.Options{}, router)
}

func (o *options) publish(
	ctx context.Context, directory *specdir.Directory, reach plan.Options, router project.Router,
) error {
	directory.UseEnvFile(o.envFilePath)
	for _, warning := range directory.Warnings.Sorted() {
		o.IO.Warnf("%s", warning)
	}
	secret, err := o.envFileStep(ctx, directory)
	if err != nil {
		return err
	}
	publisher := project.Publisher{Session: o.Session, Options: reach, Rollout: o.rollout, Secret: secret}
	planned, err := publisher.Publish(ctx, directory)
	failures, _ := errors.AsType[plan.Failures](err)
	switch overlaps := func(step *plan.Step) bool { return len(step.Overlaps) > 0 }; {
	case err == nil:
		o.removeLeftovers(ctx, directory)
		defer planned.Paused().Note(o.IO)
		return o.report(ctx, planned, router)
	case errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("%w\nWhether it was deployed is not known. Run this again once the server is back", err)
	case planned != nil && directory.Path == "" && slices.ContainsFunc(planned.Steps, overlaps):
		return fmt.Errorf("%w\nGive this app another address with --host or --prefix", err)
	case len(failures) > 0 && failures[0].Reason == api.ReasonStartFailed && directory.Path == "" &&
		!hasEntry(specdir.Objects[*api.Function](directory)[0]):
		err = fmt.Errorf("%w\nNo app was found in the folder: name it with --entrypoint, or give its --command", err)
	}
	if planned != nil && len(planned.Steps) > 0 && len(planned.Rollout.Digests) > 0 {
		return fmt.Errorf("%w\nThat is stored, but does not serve. Correct it, and run this again", err)
	}
	for _, failure := range failures {
		isNew := func(step *plan.Step) bool {
			return step.Action == api.Create && step.Key() == failure.Function.Key(api.KindFunction)
		}
		if slices.ContainsFunc(planned.Steps, isNew) {
			err = fmt.Errorf("%w\nThe new function %q is stored, and does not serve", err, failure.Function.Name)
		}
	}
	return fmt.Errorf("%w\nNothing was deployed. Correct that, and run this again", err)
}

func hasEntry(fn *api.Function) bool {
	return fn.Spec.Package.FunctionName != "" || fn.Spec.Command != "" || fn.Spec.Executor() == api.Container
}
