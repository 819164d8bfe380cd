// Package dev holds "fission dev", which deploys each save and shows requests and logs, and "fission fn run-local".
package dev

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

type options struct {
	*cmdutil.Factory
	flags   *pflag.FlagSet
	app     func() *project.App
	url     string
	debug   bool
	reach   plan.Options
	cluster func() local.UpOptions
}

// Command is "fission dev".
func Command(f *cmdutil.Factory) *cobra.Command {
	o := &options{Factory: f}
	cmd := &cobra.Command{
		Use:   "dev [PATH]",
		Short: "Deploy on each save, and show requests and logs",
		Long: `Deploy an app's folder, a file or a project with specs, and again on each save. The local
cluster is started if need be. A save that does not load shows its error, and the last
good code goes on serving.`,
		Example: "fission dev\nfission dev hello.js --url /greet",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), append(args, ".")[0])
		},
	}
	o.flags = cmd.Flags()
	o.cluster = clusterFlags(cmd)
	o.app = cmdflags.AppFlags(f, cmd)
	o.flags.StringVar(&o.url, "url", "",
		"Without specs: the `path` that it serves, with all below it (default /NAME; for an app, as with deploy)")
	o.flags.BoolVar(&o.debug, "debug", false, "Let an editor attach: Node's inspector, debugpy or Delve, on 127.0.0.1")
	o.flags.BoolVar(&o.reach.Delete, "delete", false, "With specs: also delete what is no longer in them")
	o.flags.BoolVar(&o.reach.AllowConflicts, "allowconflicts", false,
		"With specs: take over objects of the same name that they did not make")
	cmdutil.RefuseFlag(o.flags, "stage", "a stage gets its hosts and values from: fission deploy --stage")
	return cmd
}

// clusterFlags adds the flags of "fission up" to a command that has no others yet, and shows only the common ones.
func clusterFlags(cmd *cobra.Command) func() local.UpOptions {
	wanted := cmdflags.UpFlags(cmd)
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Name != "driver" && flag.Name != "port" })
	return wanted
}

func (o *options) run(ctx context.Context, path string) error {
	o.reach.DevRun = o.Now().UnixMicro()
	s, app, specs := &session{Factory: o.Factory, reach: o.reach}, o.app(), project.SpecsOf(path)
	var err error
	if specs != "" && specdir.OnlyDeclares(specs) {
		if err := useDefaults(app, specs); err != nil {
			return err
		}
		specs = ""
	}
	if specs != "" {
		s.load = func(context.Context) (*specdir.Directory, error) {
			return specdir.Load(specdir.Options{Path: specs, Namespace: o.Namespace()}, true)
		}
		err = cmdutil.Refuse(o.flags, "the specs in "+specs+" say what to deploy", append(cmdflags.StateFlagNames(),
			"name", "env", "entrypoint", "command", "kind", "url", "writes", "data-size", "data-class", "static", "fallback",
		)...)
	} else {
		// The app chooses only names that are its own to take.
		s.app = app
		s.load, s.reach.AllowConflicts, app.DevPath = app.Load, true, &o.url
		err = cmp.Or(cmdutil.Refuse(o.flags, path+" has no specs", "delete", "allowconflicts"), app.Open(path))
	}
	if err != nil {
		return err
	}
	if s.began, s.router, err = project.ReachCluster(ctx, o.Session, o.cluster()); err != nil {
		return err
	}
	if o.debug {
		if err := s.checkDebugging(ctx); err != nil {
			return err
		}
		s.debugPorts = map[api.Key]*debugPort{}
		defer s.disableDebugging(ctx)
	}
	app.Router = s.router
	if specs == "" {
		if err := prepare(ctx, o.Factory, app); err != nil {
			return err
		}
	}
	err = s.run(ctx)
	if s.refusal != nil {
		return s.refusal
	}
	if specs == "" {
		err = errors.Join(err, s.removeOwnRoute(ctx, app.Name))
	}
	if err != nil {
		return err
	}
	if len(s.endpoints()) > 0 {
		o.IO.Notef("\nStopped watching. What was deployed goes on serving.")
	}
	return nil
}

// useDefaults gives an app the variables that its specs declare. Each save reads them again.
func useDefaults(app *project.App, specs string) error {
	read := func() error {
		name, config, err := specdir.Stages(specs, "")
		app.Stage, _ = config.Find(name, "") // Only a name can be wrong.
		return err
	}
	app.EditFunction = func(fn *api.Function) error {
		err := read()
		app.Stage.SetVariables(&fn.Spec)
		return err
	}
	return read()
}

func prepare(ctx context.Context, f *cmdutil.Factory, app *project.App) error {
	d, err := edit.InCluster(ctx, f.Session)
	if err == nil {
		err = app.Prepare(ctx, d)
	}
	if err != nil {
		return err
	}
	return app.CreateEnvironment(ctx)
}
