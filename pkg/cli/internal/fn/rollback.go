package fn

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server/api"
)

func rollback(f *command.Factory) *cobra.Command {
	var name string
	var to int
	cmd := &cobra.Command{
		Use:     "rollback NAME",
		Short:   "Go back to an earlier revision's code and settings",
		Long:    "Go back to an earlier revision's code and settings. That makes a new revision, so a second rollback undoes the first.",
		Example: "fission fn rollback hello\nfission fn rollback hello --to 1",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("to") && to < 1 {
				return command.Usagef("--to takes a revision, and they count from 1")
			}
			revision, err := Rollback(cmd.Context(), f, name, to)
			if err == nil {
				f.IO.Linef("Function '%s' rolled back to revision %d", name, revision)
			}
			return err
		},
	}
	f.Existing(cmd, api.KindFunction, &name)
	cmd.Flags().IntVar(&to, "to", 0, "The `revision` to go back to (default: one step)")
	return cmd
}

// Rollback takes a function back to a revision, or for zero by one step, and returns the revision.
func Rollback(ctx context.Context, f *command.Factory, name string, to int) (int, error) {
	revision, err := chooseRevision(ctx, f, name, to)
	if err != nil {
		return 0, err
	}
	restore := func(p *api.Package) error {
		_, err := command.Modify(ctx, f, name, func(fn *api.Function) error {
			if fn.Spec = revision.Function; p != nil {
				use(fn, p)
				fn.Spec.Environment = revision.Function.Environment
			}
			return nil
		})
		return err
	}
	if revision.Function.Executor() == api.Container {
		return revision.Revision, restore(nil)
	}
	// The function gets a package of its own, so that those it shared one with stay as they are.
	built := &api.Package{Spec: revision.Package, Status: api.PackageStatus{BuildStatus: api.BuildSucceeded}}
	_, err = replacePackage(ctx, f, name, built, restore)
	return revision.Revision, err
}

func chooseRevision(ctx context.Context, f *command.Factory, name string, to int) (*api.FunctionRevisionSpec, error) {
	fn, all, err := history(ctx, f, name)
	if err != nil {
		return nil, err
	}
	if to != 0 {
		if at := slices.IndexFunc(all, func(r *api.FunctionRevision) bool { return r.Spec.Revision == to }); at >= 0 {
			return &all[at].Spec, nil
		}
		return nil, fmt.Errorf("function %q has no revision %d\nList them with: fission fn revisions %[1]s", name, to)
	}
	// Code that is not built is no revision yet, so one step back from it is the latest.
	steps := 1
	if fn.Spec.Executor() != api.Container {
		switch p, err := packageOf(ctx, f, fn); {
		case apierrors.IsNotFound(err) || err == nil && !p.Deployable():
			steps = 0
		case err != nil:
			return nil, err
		}
	}
	if len(all) <= steps {
		return nil, fmt.Errorf("function %q has no earlier revision", name)
	}
	return &all[len(all)-1-steps].Spec, nil
}
