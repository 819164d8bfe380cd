package pkg

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

func info(f *cmdutil.Factory) *cobra.Command {
	var name string
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "info NAME",
		Short:   "Show a package's build status and log",
		Example: "fission pkg info tools",
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := cmdutil.Get[*api.Package](cmd.Context(), f, name)
			if err != nil {
				return err
			}
			if format.Structured() {
				return format.Encode(f.IO, p)
			}
			view.PrintBuild(f.IO, p)
			return nil
		},
	}
	f.Existing(cmd, api.KindPackage, &name)
	cmdutil.OutputFlag(cmd, &format)
	return cmd
}

func getSource(f *cmdutil.Factory) *cobra.Command {
	return download(f, "getsrc",
		"Download a package's source, or its deployment archive if it has none", func(spec api.PackageSpec) api.Archive {
			if spec.Source.Empty() {
				return spec.Deployment
			}
			return spec.Source
		})
}

func getDeployment(f *cmdutil.Factory) *cobra.Command {
	return download(f, "getdeploy", "Download a package's deployment archive", func(spec api.PackageSpec) api.Archive {
		return spec.Deployment
	})
}

func download(f *cmdutil.Factory, verb, summary string, choose func(api.PackageSpec) api.Archive) *cobra.Command {
	var name, file string
	run := func(ctx context.Context) error {
		client, err := f.Client(ctx)
		if err != nil {
			return err
		}
		p, err := api.Of[*api.Package](client).Get(ctx, f.Namespace(), name)
		if err != nil {
			return err
		}
		if archive := choose(p.Spec); !archive.Empty() {
			return code.Save(ctx, client, f.IO, archive, file)
		}
		return fmt.Errorf("package %q has no such archive, and its build status is %q\n"+
			"See its log with: fission pkg info %[1]s", name, p.Status.BuildStatus)
	}
	cmd := &cobra.Command{
		Use:     verb + " NAME",
		Short:   summary,
		Example: "fission pkg " + verb + " tools -o tools.zip",
		RunE:    func(cmd *cobra.Command, _ []string) error { return run(cmd.Context()) },
	}
	f.Existing(cmd, api.KindPackage, &name)
	cmd.Flags().StringVarP(&file, "output", "o", "", "The `file` to write (default: standard output)")
	return cmd
}
