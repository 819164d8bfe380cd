// Package workflow holds the commands of workflows and of their runs.
package workflow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission workflow".
func Command(f *cmdutil.Factory) *cobra.Command {
	resource := cmdutil.Resource[*api.Workflow]{Command: "workflow", Sample: "order", Columns: view.WorkflowColumns()}
	return cmdutil.Group("workflow wf", "Run functions as the steps of a durable workflow",
		create(f), resource.Get(f), update(f), resource.Delete(f), resource.List(f), validate(f), graph(f), run(f), runs(f))
}

// source is where a command finds a workflow: in a file, or by its name in the cluster.
type source struct {
	*cmdutil.Factory
	name, path string
}

func newSource(f *cmdutil.Factory, cmd *cobra.Command) *source {
	s := &source{Factory: f}
	cmdutil.OptionallyNamed(cmd, &s.name)
	f.CompleteName(cmd, api.KindWorkflow)
	cmd.Flags().StringVarP(&s.path, "file", "f", "", "A `file` with a Workflow or its bare spec, or - for standard input")
	return s
}

func fileAt(f *cmdutil.Factory, path string) specdir.File {
	return specdir.File{
		Path: path, Stdin: f.IO.In, Namespace: f.Namespace(), ForceNamespace: f.ChosenNamespace() != "",
		Warn: func(problem specdir.Problem) { f.IO.Warnf("%s", problem) },
	}
}

// read returns a valid workflow, for a command that stores nothing.
func (s *source) read(ctx context.Context) (*api.Workflow, error) {
	if s.path != "" {
		base := strings.TrimSuffix(filepath.Base(s.path), filepath.Ext(s.path))
		return fileAt(s.Factory, s.path).Workflow(s.name, specdir.Label(base, "workflow"))
	}
	if s.name == "" {
		return nil, cmdutil.Usagef("name a workflow, or give a file with --file")
	}
	workflow, err := cmdutil.Get[*api.Workflow](ctx, s.Factory, s.name)
	if err != nil {
		return nil, err
	}
	api.Default(workflow)
	return workflow, api.Validate(workflow)
}

func create(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "create [NAME]", Short: "Create a workflow from a file", Example: "fission workflow create -f order.yaml",
	}
	s, chosen := newSource(f, cmd), f.Destination(cmd)
	cmdutil.Require(cmd, "file")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		workflow, err := fileAt(f, s.path).Workflow(s.name, "")
		if err != nil {
			return err
		}
		destination, err := chosen(cmd.Context())
		if err != nil {
			return err
		}
		return destination.Write(cmd.Context(), plan.Creating(workflow, fmt.Sprintf("workflow '%s' created", workflow.Name)))
	}
	return cmd
}

func update(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "update [NAME]", Short: "Replace a workflow's definition; runs that have begun keep theirs",
		Example: "fission workflow update -f order.yaml",
	}
	s := newSource(f, cmd)
	cmdutil.Require(cmd, "file")
	cmdutil.RequireChange(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stated, err := fileAt(f, s.path).Workflow(s.name, "")
		if err != nil {
			return err
		}
		workflows, err := cmdutil.Objects[*api.Workflow](cmd.Context(), f)
		if err != nil {
			return err
		}
		_, err = workflows.Modify(cmd.Context(), stated.Namespace, stated.Name, func(live *api.Workflow) error {
			live.Spec = stated.Spec
			live.Labels, live.Annotations = merged(live.Labels, stated.Labels), merged(live.Annotations, stated.Annotations)
			return nil
		})
		if err == nil {
			f.IO.Linef("workflow '%s' updated", stated.Name)
		}
		return err
	}
	return cmd
}

func merged(live, stated map[string]string) map[string]string {
	all := map[string]string{}
	maps.Copy(all, live)
	maps.Copy(all, stated)
	return all
}

func validate(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use: "validate [NAME]", Short: "Check a workflow, and say where each mistake is",
		Example: "fission workflow validate -f order.yaml\nfission workflow validate -f order.yaml --offline",
	}
	s := newSource(f, cmd)
	offline := cmd.Flags().Bool("offline", false, "Check only the file, and not whether its functions exist")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *offline && s.path == "" {
			return cmdutil.Usagef("--offline needs --file")
		}
		workflow, err := s.read(cmd.Context())
		if err != nil {
			return err
		}
		if !*offline {
			warnOfMissing(cmd.Context(), f, workflow)
		}
		f.IO.Linef("workflow %s: valid", workflow.Name)
		return nil
	}
	return cmd
}

func warnOfMissing(ctx context.Context, f *cmdutil.Factory, workflow *api.Workflow) {
	functions, err := cmdutil.List[*api.Function](ctx, f, workflow.Namespace)
	if err != nil {
		f.IO.Notef("Whether its functions exist was not checked: %s", view.FirstLine(err.Error()))
		return
	}
	var names []string
	for _, fn := range functions {
		names = append(names, fn.Name)
	}
	for _, link := range api.Links(workflow) {
		if !slices.Contains(names, link.Name) {
			f.IO.Warnf("%s: function %q does not exist in namespace %q.%s", link.Field, link.Name, link.Namespace,
				cmdutil.DidYouMean(link.Name, names))
		}
	}
}

func orDash(text string) string { return cmp.Or(text, "-") }
