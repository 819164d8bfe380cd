package fn

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// reading sets up a command that shows a function, or with -o prints the object itself.
func reading(f *cmdutil.Factory, cmd *cobra.Command, show func(context.Context, *api.Function) error) *cobra.Command {
	var name string
	var format cmdutil.Format
	f.Existing(cmd, api.KindFunction, &name)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch fn, err := cmdutil.Get[*api.Function](cmd.Context(), f, name); {
		case err != nil:
			return err
		case format.Structured():
			return format.Encode(f.IO, fn)
		case format == cmdutil.Wide:
			return cmdutil.Print(f.IO, format, view.FunctionColumns(), []*api.Function{fn})
		default:
			return show(cmd.Context(), fn)
		}
	}
	return cmd
}

func get(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get NAME",
		Short:   "Print a function's code, or with -o the object",
		Example: "fission fn get hello\nfission fn get hello -o yaml",
	}
	return reading(f, cmd, func(ctx context.Context, fn *api.Function) error {
		if fn.Spec.Executor() == api.Container {
			f.IO.Notef("Function %q runs an image. See it with: fission fn describe %[1]s", fn.Name)
			return nil
		}
		p, err := packageOf(ctx, f, fn)
		if err != nil {
			return err
		}
		if image := p.Spec.Deployment.OCI; image != nil {
			f.IO.Notef("The code is in the image %s", image.Image)
			return nil
		}
		for _, archive := range []api.Archive{p.Spec.Deployment, p.Spec.Source} {
			if len(archive.Literal) > 0 {
				return code.Save(ctx, nil, f.IO, archive, "")
			}
		}
		f.IO.Notef("The code is too large to be inline. Download it with: fission pkg getdeploy %s -o code.zip", p.Name)
		return nil
	})
}

func packageOf(ctx context.Context, f *cmdutil.Factory, fn *api.Function) (*api.Package, error) {
	packages, err := cmdutil.Objects[*api.Package](ctx, f)
	if err != nil {
		return nil, err
	}
	return packages.Get(ctx, fn.Spec.Package.PackageRef.Namespace, fn.Spec.Package.PackageRef.Name)
}

func getMeta(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "getmeta NAME", Short: "Show a function's environment, labels and annotations",
		Example: "fission fn getmeta hello",
	}
	block := func(title string, pairs map[string]string) {
		if len(pairs) > 0 {
			f.IO.Linef("%s:", title)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			f.IO.Linef("  %s=%s", key, pairs[key])
		}
	}
	return reading(f, cmd, func(_ context.Context, fn *api.Function) error {
		f.IO.Linef("Name: %s\nEnvironment: %s", fn.Name, fn.Spec.Environment.Name)
		block("Labels", fn.Labels)
		block("Annotations", fn.Annotations)
		return nil
	})
}
