package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/backlog"
	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

// objects holds what one namespace has.
type objects = map[api.Key]api.Object

func deleteCommand(f *cmdutil.Factory) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "delete STAGE",
		Short: "Remove all that was deployed to a stage",
		Long: `Remove all that was deployed to a stage, and the triggers of its functions. A preview's secrets,
configmaps, calls, topics, data and keyed state go too. Whatever another function still uses stays.
A stage that is declared, or is named production or prod, is no preview.`,
		Example: "fission stage delete pr-12",
		Args:    stageArguments("STAGE"),
	}
	p := newProject(f, cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask before removing a stage that is no preview")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return p.delete(cmd.Context(), args[0], yes) }
	return cmd
}

func stageArguments(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) != len(names) {
			return fmt.Errorf("expected %s; \"fission stage list\" shows the stages", strings.Join(names, " and "))
		}
		return nil
	}
}

func (p *project) delete(ctx context.Context, name string, yes bool) error {
	stages, err := p.find(name)
	if err != nil {
		return err
	}
	s := stages[0]
	client, live, err := p.objectsIn(ctx, s)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(slices.Collect(maps.Values(live)), s.HoldsDeclaredData) {
		s.Preview = false
	}
	var steps []*plan.Step
	going := removable(s, live)
	for _, key := range going {
		steps = append(steps, plan.Deleting(live[key]))
	}
	if len(steps) == 0 {
		p.IO.Notef("Nothing of %s is deployed to the stage %s.", s.Project, s.Name)
		return p.noteData(ctx, client, s.Namespace)
	}
	if !s.Disposable() && !yes {
		question := fmt.Sprintf("The stage %s is no preview. Delete its %d objects?", s.Name, len(steps))
		if err := p.IO.Confirm(ctx, question, "--yes"); err != nil {
			return err
		}
	}
	work, err := backlog.Find(ctx, client, s.Namespace, going)
	if err == nil && s.Disposable() && takesAllFunctions(going, live) {
		err = work.IncludeAllTopics(ctx)
	}
	if err != nil {
		return fmt.Errorf("nothing was deleted, as the stage's calls and messages cannot be counted: %w", err)
	}
	keyspaces, err := client.ListKeyspaces(ctx, s.Namespace)
	if err == nil && !s.Disposable() {
		err = retainState(ctx, client, steps)
	}
	if err != nil {
		return fmt.Errorf("nothing was deleted, as the stage's keyed state cannot be seen to: %w", err)
	}
	if err := plan.Submit(ctx, client, steps); err != nil {
		return err
	}
	for _, step := range steps {
		p.IO.Linef("Deleted %s", step.Key().Unquoted())
	}
	if s.Disposable() {
		return errors.Join(work.Discard(ctx, p.IO),
			p.deleteState(ctx, client, keyspaces, steps, takesAllFunctions(going, live)),
			p.deleteData(ctx, client, s.Namespace, going, takesAllFunctions(going, live)))
	}
	for _, step := range steps {
		for _, warning := range step.Warnings { // They say what data stays.
			p.IO.Warnf("%s", warning)
		}
	}
	work.Note(p.IO)
	return nil
}

func takesAllFunctions(going []api.Key, live objects) bool {
	for key := range live {
		if key.Kind == api.KindFunction && !slices.Contains(going, key) {
			return false
		}
	}
	return true
}

func (p *project) objectsIn(ctx context.Context, s stage.Stage) (*api.Client, objects, error) {
	client, err := p.Client(ctx)
	if err != nil {
		return nil, nil, err
	}
	scope := plan.Everything(s.Namespace)
	scope[api.KindSecret], scope[api.KindConfigMap] = s.Namespace, s.Namespace
	live, err := plan.List(ctx, client, scope)
	return client, live, err
}

// removable goes by marks and references, and not by namespace: the namespace may hold others' work too.
func removable(s stage.Stage, live objects) []api.Key {
	goes := map[api.Key]bool{}
	for key, obj := range live {
		if s.Has(obj) || callsOnly(s, obj, live) {
			goes[key] = true
			for _, used := range dependencies(obj) {
				if s.Disposable() && isData(used.Kind) && live[used] != nil {
					goes[used] = true
				}
			}
		}
	}
	stays := maps.Clone(live)
	maps.DeleteFunc(stays, func(key api.Key, _ api.Object) bool { return goes[key] })
	for _, obj := range stays {
		for _, used := range dependencies(obj) {
			delete(goes, used)
		}
	}
	return slices.SortedFunc(maps.Keys(goes), func(a, b api.Key) int {
		return strings.Compare(a.Unquoted(), b.Unquoted())
	})
}

// callsOnly reports whether an object is a trigger or a workflow that calls those of the stage and no others.
func callsOnly(s stage.Stage, obj api.Object, live objects) (calls bool) {
	for _, link := range specdir.Links(obj) {
		if link.To.Kind == api.KindFunction || link.To.Kind == api.KindWorkflow {
			if calls = live[link.To] != nil && s.Has(live[link.To]); !calls {
				return false
			}
		}
	}
	return calls
}

func isData(kind api.Kind) bool { return kind == api.KindSecret || kind == api.KindConfigMap }

func dependencies(obj api.Object) (keys []api.Key) {
	for _, link := range api.Links(obj) {
		if isData(link.Kind) || link.Kind == api.KindEnvironment || link.Kind == api.KindPackage {
			keys = append(keys, link.Key(link.Kind))
		}
	}
	return keys
}
