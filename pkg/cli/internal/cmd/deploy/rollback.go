package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/project"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

type rollbackOptions struct {
	*cmdutil.Factory
	name, stage string
	format      cmdutil.Format
}

// Rollback is "fission rollback".
func Rollback(f *cmdutil.Factory) *cobra.Command {
	o := &rollbackOptions{Factory: f}
	cmd := &cobra.Command{
		Use:   "rollback [DIR]",
		Short: "Undo the project's last deploy",
		Long: `Give all functions of the project's last deploy the code, settings and --env-file that they had
before it, and its workflows their earlier definitions, as one change. Run it again to go further
back. Routes and triggers stay as they are, and so does what the deploy added.`,
		Example: "fission rollback\nfission rollback --stage production",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), append(args, ".")[0]) },
	}
	cmd.Flags().StringVar(&o.name, "name", "",
		"With no specs: the `name` that the app was deployed under (default: that of the folder)")
	cmdutil.Alias(cmd.Flags(), "name", "project")
	cmdutil.StageFlag(cmd, &o.stage)
	cmdutil.OutputFlag(cmd, &o.format)
	return cmd
}

func (o *rollbackOptions) run(ctx context.Context, path string) error {
	functions, workflows, err := o.deployed(ctx, path)
	if err != nil {
		return err
	}
	undone, err := edit.Undo(ctx, o.Session, functions, workflows)
	if err != nil {
		return err
	}
	if o.format.Structured() {
		return o.format.Encode(o.IO, undone)
	}
	for _, fn := range undone {
		switch {
		case fn.Workflow:
			o.IO.Linef("Workflow '%s' rolled back; runs that have begun keep their definition", fn.Name)
		case fn.Revision != 0:
			o.IO.Linef("Function '%s' rolled back to revision %d", fn.Name, fn.Revision)
		default:
			o.IO.Notef("Function '%s' stays, as it has no earlier revision. Remove it with: fission fn delete %[1]s -n %s",
				fn.Name, fn.Namespace)
		}
	}
	o.IO.Notef("Routes and triggers stay as they are.")
	return nil
}

// deployed returns what "fission deploy" of the same folder has made.
func (o *rollbackOptions) deployed(ctx context.Context, path string) ([]*api.Function, []*api.Workflow, error) {
	directory, err := o.project(path)
	if err != nil {
		return nil, nil, err
	}
	if directory.Stage.Name != "" {
		o.IO.Notef("%s", directory.Stage.Describe())
	}
	functions, err := deployedFrom[*api.Function](ctx, o.Factory, directory)
	if err != nil {
		return nil, nil, err
	}
	workflows, err := deployedFrom[*api.Workflow](ctx, o.Factory, directory)
	if err == nil && len(functions)+len(workflows) == 0 {
		err = fmt.Errorf("nothing of %s is deployed in namespace %s\n"+
			"Run this in the project's folder, with the --stage or --name that it was deployed with",
			directory.Deployment.Name, directory.Namespace)
	}
	return functions, workflows, err
}

func deployedFrom[T api.Object](ctx context.Context, f *cmdutil.Factory, directory *specdir.Directory) ([]T, error) {
	var found []T
	for _, namespace := range directory.Namespaces() {
		all, err := cmdutil.List[T](ctx, f, namespace)
		if err != nil {
			return nil, err
		}
		for _, obj := range all {
			if madeBy(directory, obj) || directory.Deployment.Adopts(obj) && directory.Stage.Has(obj) {
				found = append(found, obj)
			}
		}
	}
	return found, nil
}

// project reads whose functions are meant, and where they are. It reads no code.
func (o *rollbackOptions) project(path string) (*specdir.Directory, error) {
	specs := project.SpecsOf(path)
	if specs != "" && !specdir.OnlyDeclares(specs) {
		if o.name != "" {
			return nil, cmdutil.Usagef("the specs in %s name the project, so leave out --name", specs)
		}
		return specdir.Read(specdir.Options{Path: specs, Namespace: o.Namespace(), Stage: o.stage})
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no folder %q\nName the project's folder, or an app as in: "+
			"fission rollback --name %s", path, filepath.Base(path))
	} else if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	base := filepath.Base(absolute)
	if !info.IsDir() {
		base = strings.TrimSuffix(base, filepath.Ext(base))
	}
	app := cmp.Or(o.name, specdir.Label(base, "function"))
	name, config, err := specdir.Stages(specs, app)
	if err != nil {
		return nil, err
	}
	s, err := config.Find(name, o.stage)
	return &specdir.Directory{
		Namespace: cmp.Or(s.Namespace, o.Namespace()), Stage: s,
		Deployment: specdir.Deployment{Name: app, UID: specdir.AppUID},
	}, err
}
