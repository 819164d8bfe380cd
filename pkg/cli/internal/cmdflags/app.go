// Package cmdflags holds the groups of flags that several commands share.
package cmdflags

import (
	"context"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/server/api"
)

// AppFlags adds the flags that override what is detected about a folder. What it returns gives the app
// once the command runs.
func AppFlags(f *cmdutil.Factory, cmd *cobra.Command) func() *project.App {
	app, flags := &project.App{}, cmd.Flags()
	flags.StringVar(&app.Name, "name", "", "The function's name (default: that of the folder or the file)")
	flags.StringVar(&app.Environment, "env", "", "The environment that runs it (default: by its language)")
	f.CompleteFlag(cmd, "env", api.KindEnvironment)
	entrypoint := flags.String("entrypoint", "", "The file or the object that serves, such as app.js or main:app")
	cmdutil.Alias(flags, "entrypoint", "entry")
	line := flags.String("command", "", "A shell `command` that starts a server on $PORT, in place of an entrypoint")
	cmd.MarkFlagsMutuallyExclusive("entrypoint", "command")
	static := flags.String("static", "", "Serve this `folder` of the project as a site, after its build if it has one")
	fallback := flags.String("fallback", "", "A site's `page` for paths that name no file, such as index.html")
	cmd.MarkFlagsMutuallyExclusive("static", "entrypoint")
	cmd.MarkFlagsMutuallyExclusive("static", "command")
	kind := KindFlag(cmd)
	app.Processes = ProcessFlags(flags)
	writes := WritesFlags(cmd)
	app.EditState = StateFlags(cmd)
	return func() *project.App {
		app.Writes = writes()
		cmdutil.Set(flags, "entrypoint", &app.Start.Entrypoint, entrypoint)
		cmdutil.Set(flags, "command", &app.Start.Command, line)
		cmdutil.Set(flags, "static", &app.Site.Directory, static)
		cmdutil.Set(flags, "fallback", &app.Site.Fallback, fallback)
		cmdutil.Set(flags, "kind", &app.Start.Kind, new(kind()))
		return app
	}
}

// ImageFlags adds the flags that build an app as an image. What it returns gives them once the command runs.
func ImageFlags(cmd *cobra.Command) func() project.ImageFlags {
	flags := cmd.Flags()
	dockerfile := flags.String("dockerfile", "", "Build this `file`, and run its image in place of a runtime")
	registry := flags.String("registry", "", "Push that image below this `address`, such as ghcr.io/acme; kind needs none")
	return func() (given project.ImageFlags) {
		cmdutil.Set(flags, "dockerfile", &given.Dockerfile, dockerfile)
		cmdutil.Set(flags, "registry", &given.Registry, registry)
		return given
	}
}

// KindFlag adds --kind. What it returns gives the kind, which is "" for "auto".
func KindFlag(cmd *cobra.Command) func() api.FunctionKind {
	const auto = "auto"
	var kind api.FunctionKind
	cmdutil.Choice(cmd, &kind, "kind", "", "How to call the code",
		auto, api.PlainFunction, api.App, api.Lambda, api.LambdaV1, api.Worker)
	return func() api.FunctionKind {
		if kind == auto {
			return ""
		}
		return kind
	}
}

// SaveApp writes an opened app to a spec directory, which need not exist yet. When dry, it only prints the specs.
func SaveApp(ctx context.Context, f *cmdutil.Factory, app *project.App, specs string, dry bool) error {
	to, err := f.SpecFiles(specs, app.Name, dry)
	if err != nil {
		return err
	}
	// Specs can be written with no cluster at all, and are then meant for a local one.
	if app.Router, err = project.FindRouter(ctx, f.Session); err != nil {
		app.Router.Local = f.Home.KubeContext == ""
	}
	files := edit.Deployer{Session: f.Session, To: to}
	if cluster, err := edit.InCluster(ctx, f.Session); err == nil {
		if err := app.KeepDeployed(ctx, cluster, files); err != nil {
			f.IO.Warnf("the specs lack any settings and checks that the app has in the cluster, which cannot be read: %v", err)
		}
	}
	if err := app.Prepare(ctx, files); err != nil {
		return err
	}
	return app.Save(ctx)
}
