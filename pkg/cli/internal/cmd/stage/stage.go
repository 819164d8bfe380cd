// Package stage holds the commands that work on whole stages: list, delete and promote.
package stage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/cli/internal/view"
	"fission.local/fission/pkg/server/api"
)

// Command is "fission stage".
func Command(f *cmdutil.Factory) *cobra.Command {
	return cmdutil.Group("stage stages", "List and remove the stages of a project", listCommand(f), deleteCommand(f))
}

// project is the one in the working directory, unless flags name another.
type project struct {
	*cmdutil.Factory
	path, name string
	config     stage.Config
}

func newProject(f *cmdutil.Factory, cmd *cobra.Command) *project {
	p := &project{Factory: f}
	cmd.Flags().StringVar(&p.path, "specdir", specdir.DefaultPath, "The spec `directory` that declares the stages")
	cmd.Flags().StringVar(&p.name, "project", "",
		"With no specs: the `name` that the app was deployed under (default: that of this folder)")
	return p
}

func (p *project) read() (err error) {
	switch exists := specdir.Exists(p.path); {
	case exists && p.name != "":
		return cmdutil.Usagef("the specs in %s name the project, so leave out --project", p.path)
	case !exists && p.path != specdir.DefaultPath:
		_, err = specdir.Read(specdir.Options{Path: p.path})
		return cmp.Or(err, cmdutil.Usagef("%s is not a spec directory", p.path))
	}
	p.name, p.config, err = cmdutil.Stages(p.path, p.name)
	return err
}

// find returns the stages that a command's arguments name.
func (p *project) find(names ...string) (stages []stage.Stage, _ error) {
	if err := p.read(); err != nil {
		return nil, err
	}
	for _, name := range names {
		found, err := p.config.Find(p.name, name)
		if name == "" || err != nil {
			return nil, cmdutil.Usagef("%s", cmp.Or(err, errNoName))
		}
		stages = append(stages, found)
	}
	return stages, nil
}

var errNoName = errors.New("the name of a stage cannot be empty")

// listed is a stage as "stage list" shows it.
type listed struct {
	stage.Stage
	Preview   bool   `json:"preview"`
	Host      string `json:"host"`
	Functions int    `json:"functions"`
}

func listCommand(f *cmdutil.Factory) *cobra.Command {
	var format cmdutil.Format
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the declared stages, and the previews that are deployed",
		Example: "fission stage list",
	}
	p := newProject(f, cmd)
	cmdutil.OutputFlag(cmd, &format)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		stages, err := p.list(cmd.Context())
		if err != nil {
			return err
		}
		return cmdutil.Print(f.IO, format, []view.Column[listed]{
			{Header: "NAME", Value: func(s listed) string { return s.Name }},
			{Header: "NAMESPACE", Value: func(s listed) string { return s.Namespace }},
			{Header: "HOST", Value: func(s listed) string { return cmp.Or(s.Host, "*") }},
			{Header: "FUNCTIONS", Value: func(s listed) string { return strconv.Itoa(s.Functions) }},
			{Header: "PREVIEW", Value: func(s listed) string { return strconv.FormatBool(s.Preview) }},
		}, stages)
	}
	return cmd
}

func (p *project) list(ctx context.Context) (stages []listed, _ error) {
	if err := p.read(); err != nil {
		return nil, err
	}
	functions, err := cmdutil.List[*api.Function](ctx, p.Factory, "")
	if err != nil {
		return nil, err
	}
	routes, err := cmdutil.List[*api.HTTPTrigger](ctx, p.Factory, "")
	counts := map[string]int{}
	for _, name := range p.config.Names() {
		counts[name] = 0
	}
	for _, fn := range functions {
		_, name := stage.Of(fn)
		if s, _ := p.config.Find(p.name, name); s.Name != "" && s.Has(fn) && s.Namespace == fn.Namespace {
			counts[name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		s, _ := p.config.Find(p.name, name) // It is declared, or was found above.
		stages = append(stages, listed{s, s.Disposable(), hostOf(s, routes), counts[name]})
	}
	return stages, err
}

// hostOf is the stage's default host, unless its routes have only others, as after "deploy --host".
func hostOf(s stage.Stage, routes []*api.HTTPTrigger) string {
	var hosts []string
	for _, route := range routes {
		if route.Namespace == s.Namespace && s.Has(route) {
			hosts = append(hosts, route.Spec.Host)
		}
	}
	if usual := s.Host(s.Project); len(hosts) == 0 || slices.Contains(hosts, usual) {
		return usual
	}
	return slices.Min(hosts)
}
