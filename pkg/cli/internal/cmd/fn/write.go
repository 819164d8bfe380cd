package fn

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdflags"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/server/api"
)

func create(f *cmdutil.Factory) *cobra.Command {
	stated, match := &edit.Function{}, &cmdflags.Match{}
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a function from a file, a folder or a package",
		Long: `Create a function, with a package for its code and, given --url, a route.
Without --env the language is inferred, and its environment is made if need be.`,
		Example: `fission fn create hello --code hello.js --url /hello
fission fn create shop --src app --entrypoint index.list --env-var MODE=test --prefix /shop`,
	}
	cmdutil.Named(cmd, &stated.Name)
	match.AddFlags(cmd)
	cmdflags.CheckFlag(cmd.Flags(), &stated.Check)
	return writing(f, cmd, stated, func(ctx context.Context, d edit.Deployer) error {
		switch err := match.Check(); {
		case stated.Package == "" && !stated.Code.HasFiles():
			return cmdutil.Usagef("give the code with --code, --deploy, --src or --oci, or name a package with --pkg")
		case stated.Package != "" && stated.Code.Given():
			return cmdutil.Usagef("--pkg brings its own code; to change that, use: fission pkg update %s", stated.Package)
		case err != nil:
			return err
		}
		stated.Route = match.Route(f.IO)
		if err := d.Create(ctx, stated); err != nil {
			return err
		}
		match.NoteMethods(f.IO)
		return nil
	})
}

func update(f *cmdutil.Factory) *cobra.Command {
	stated := &edit.Function{}
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a function's code or settings",
		Long: `Change what the flags name. Once this returns, every request gets the new code.
Until that has been built and has loaded, and if it fails to, the last good version goes on serving.`,
		Example: "fission fn update hello --code hello.js\nfission fn update hello --env-var MODE=live --fntimeout 120",
	}
	f.Existing(cmd, api.KindFunction, &stated.Name)
	cmdutil.RequireChange(cmd)
	writing(f, cmd, stated, func(ctx context.Context, d edit.Deployer) error { return d.Update(ctx, stated) })
	cmdflags.RolloutFlags(cmd.Flags(), &stated.Check, &stated.Force, ", and change a package that others share")
	return cmd
}

// writing adds what create and update share.
func writing(
	f *cmdutil.Factory, cmd *cobra.Command, stated *edit.Function, write func(context.Context, edit.Deployer) error,
) *cobra.Command {
	flags, s := cmd.Flags(), &settings{}
	cmdflags.CodeFlags(flags, &stated.Code)
	flags.StringVar(&stated.Environment, "env", "", "The environment that runs it (default: by its language)")
	f.CompleteFlag(cmd, "env", api.KindEnvironment)
	flags.StringVar(&stated.Package, "pkgname", "", "An existing package to take the code from")
	cmdutil.Alias(flags, "pkgname", "pkg")
	f.CompleteFlag(cmd, "pkgname", api.KindPackage)
	s.addCodeFlags(cmd)
	s.addCommonFlags(f, cmd)
	destination := f.Destination(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var edited *api.Function
		stated.Edit = func(fn *api.Function) error {
			edited = fn
			s.tool.open(fn)
			return s.apply(fn)
		}
		to, err := destination(cmd.Context())
		if err := cmp.Or(stated.Code.Check(), s.check(), err); err != nil {
			return err
		}
		if err := write(cmd.Context(), edit.Deployer{Session: f.Session, To: to}); err != nil {
			return err
		}
		s.warn(f.IO, edited)
		s.tool.warn(f.IO, edited)
		return nil
	}
	return cmd
}
