// Package pkg holds the commands for packages.
package pkg

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission package".
func Command(f *cmdutil.Factory) *cobra.Command {
	resource := cmdutil.Resource[*api.Package]{
		Command: "pkg", Sample: "tools", Columns: view.PackageColumns(), Force: "Delete it although functions use it",
		Deleted: func(_, name string) string { return "Package '" + name + "' deleted" },
	}
	return cmdutil.Group("package pkg", "Manage packages, the code that functions run",
		create(f), update(f), rebuild(f), info(f), resource.Get(f), list(f, resource), getSource(f), getDeployment(f),
		resource.Wait(f), remove(f, resource))
}

func list(f *cmdutil.Factory, resource cmdutil.Resource[*api.Package]) *cobra.Command {
	var orphan bool
	var status api.BuildStatus
	cmd := resource.List(f, func(ctx context.Context, packages []*api.Package) ([]*api.Package, error) {
		packages = slices.DeleteFunc(packages, func(p *api.Package) bool {
			return status != "" && p.Status.BuildStatus != status
		})
		slices.SortStableFunc(packages, func(a, b *api.Package) int { return view.Updated(b).Compare(view.Updated(a)) })
		if orphan {
			return orphans(ctx, f, packages)
		}
		return packages, nil
	})
	cmd.Flags().BoolVar(&orphan, "orphan", false, "Only those that no function uses")
	cmdutil.Choice(cmd, &status, "status", "", "Only those with this build status",
		api.BuildNone, api.BuildPending, api.BuildRunning, api.BuildSucceeded, api.BuildFailed)
	return cmd
}

// Reference is how a function names a package.
func Reference(p *api.Package) api.Reference {
	return api.Reference{Namespace: p.Namespace, Name: p.Name}
}

func orphans(ctx context.Context, f *cmdutil.Factory, packages []*api.Package) ([]*api.Package, error) {
	functions, err := cmdutil.List[*api.Function](ctx, f, "")
	used := map[api.Reference]bool{}
	for _, fn := range functions {
		used[fn.Spec.Package.PackageRef.Reference] = true
	}
	return slices.DeleteFunc(packages, func(p *api.Package) bool { return used[Reference(p)] }), err
}

func remove(f *cmdutil.Factory, resource cmdutil.Resource[*api.Package]) *cobra.Command {
	var orphan bool
	cmd := resource.DeleteSelected(f, cmdutil.OptionallyNamed,
		func(ctx context.Context, name string) (names []string, err error) {
			if orphan == (name != "") {
				return nil, cmdutil.Usagef("give either a name or --orphan")
			}
			if !orphan {
				return []string{name}, nil
			}
			packages, err := cmdutil.List[*api.Package](ctx, f, f.Namespace())
			if err == nil {
				packages, err = orphans(ctx, f, packages)
			}
			for _, p := range packages {
				names = append(names, p.Name)
			}
			return names, err
		})
	cmd.Flags().BoolVar(&orphan, "orphan", false, "Delete all that no function uses")
	cmd.Example += "\nfission pkg delete --orphan"
	cmd.PostRun = func(*cobra.Command, []string) {
		if orphan {
			f.IO.Linef("Orphan packages deleted")
		}
	}
	return cmd
}
