package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"fission.local/fission/pkg/cli/internal/cmdutil"
	"fission.local/fission/pkg/cli/internal/edit"
	"fission.local/fission/pkg/cli/internal/pause"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

// Promote is "fission promote".
func Promote(f *cmdutil.Factory) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote FROM TO",
		Short: "Give one stage the built code that another is running",
		Long: `Give one stage the built code that another is running. The target keeps its own
host, values and secrets. Nothing is packed, and the same source is built again only if the
target has other build variables or public ones, such as VITE_API.`,
		Example: "fission promote staging production",
		Args:    stageArguments("FROM", "TO"),
	}
	p := newProject(f, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return p.promote(cmd.Context(), args[0], args[1]) }
	return cmd
}

// promotion is one run of promote.
type promotion struct {
	*project
	client         *api.Client
	from, to       stage.Stage
	source, target objects
	paused         pause.Work
	workflows      []string
}

func (p *project) promote(ctx context.Context, from, to string) error {
	stages, err := p.find(from, to)
	if err != nil {
		return err
	}
	if from == to {
		return cmdutil.Usagef("name two different stages")
	}
	m := &promotion{project: p, from: stages[0], to: stages[1]}
	if m.client, m.source, err = p.objectsIn(ctx, m.from); err != nil {
		return err
	}
	stated, deployed, err := m.functions()
	if err != nil {
		return err
	}
	p.IO.Notef("%s", m.to.Describe())
	err = plan.Retry(func() error { return m.write(ctx, len(stated) > 0, deployed) })
	defer m.paused.Note(p.IO)
	if err != nil {
		return err
	}
	for _, fn := range slices.Concat(stated, deployed) {
		p.IO.Linef("function '%s' promoted from %s to %s", fn.Name, from, to)
	}
	for _, name := range m.workflows {
		p.IO.Linef("workflow '%s' promoted from %s to %s", name, from, to)
	}
	return nil
}

// functions returns those of the source: the ones that came from specs, and the ones from "fission deploy".
func (m *promotion) functions() (stated, deployed []*api.Function, _ error) {
	byName := func(a, b api.Object) int { return strings.Compare(a.GetName(), b.GetName()) }
	for _, obj := range slices.SortedFunc(maps.Values(m.source), byName) {
		fn, ok := obj.(*api.Function)
		if !ok || !m.from.Has(fn) {
			continue
		}
		if err := m.checkServes(fn); err != nil {
			return nil, nil, err
		}
		if uid := specdir.DeploymentOf(fn).UID; uid != "" && uid != specdir.AppUID {
			stated = append(stated, fn)
		} else {
			deployed = append(deployed, fn)
		}
	}
	if len(stated)+len(deployed) == 0 {
		return nil, nil, fmt.Errorf("no function of %s is deployed to the stage %s\nSee the stages with: fission stage list",
			m.from.Project, m.from.Name)
	}
	return stated, deployed, nil
}

// checkServes refuses a function whose latest code is not what callers of the source have been getting.
func (m *promotion) checkServes(fn *api.Function) error {
	pkg, _ := m.source[plan.PackageOf(fn)].(*api.Package)
	built := fn.Spec.Executor() == api.Container || pkg != nil && pkg.Deployable()
	if built && meta.IsStatusConditionTrue(fn.Status.Conditions, api.ConditionUpToDate) {
		return nil
	}
	return fmt.Errorf("the latest change of function %q is not serving in the stage %s, so nothing is promoted\n"+
		"See why with: fission fn describe %[1]s -n %[3]s", fn.Name, m.from.Name, fn.Namespace)
}

func (m *promotion) write(ctx context.Context, fromSpecs bool, deployed []*api.Function) (err error) {
	if _, m.target, err = m.objectsIn(ctx, m.to); err != nil {
		return err
	}
	planned := &plan.Plan{}
	if fromSpecs {
		if planned, err = m.planSpecs(ctx); err != nil {
			return err
		}
	}
	steps, err := m.planDeployed(deployed)
	if err == nil {
		steps, err = m.protect(ctx, steps)
	}
	if err != nil {
		return err
	}
	if err := m.checkData(slices.Concat(planned.Steps, steps)); err != nil {
		return err
	}
	if fromSpecs {
		planned.RollTogether(api.Rollout{})
	}
	stop := m.IO.Busy("Promoting")
	err = edit.ShowReleases(ctx, m.Session, func(ctx context.Context, follow func(api.BuildProgress)) error {
		if err := planned.Apply(ctx, follow); err != nil {
			return err
		}
		return plan.SubmitAndFollow(ctx, m.client, steps, follow)
	})
	stop()
	if err != nil {
		return err
	}
	for _, step := range steps {
		for _, warning := range step.Warnings {
			m.IO.Warnf("%s", warning)
		}
	}
	m.paused, m.workflows = planned.Paused(), planned.Workflows()
	return errors.Join(edit.AwaitRollout(ctx, m.Session, planned.Rollout, nil),
		edit.AwaitRollout(ctx, m.Session, plan.RolloutOf(steps), nil))
}

// checkData names the Secrets and ConfigMaps that the target lacks. They are never copied.
func (m *promotion) checkData(steps []*plan.Step) error {
	var lines []string
	for _, step := range steps {
		for _, link := range specdir.Links(step.Object) {
			if isData(link.To.Kind) && !link.Optional && m.target[link.To] == nil {
				lines = append(lines, fmt.Sprintf("\n  fission %s create %s -n %s --from-env-file FILE",
					link.To.Kind.Noun(), link.To.Name, m.to.Namespace))
			}
		}
	}
	slices.Sort(lines)
	if len(lines) == 0 {
		return nil
	}
	return errors.New("the stage " + m.to.Name + " lacks secrets or configmaps, which are never promoted\n" +
		"Make them, and promote again:" + strings.Join(slices.Compact(lines), ""))
}

// copyBuild gives a package the code of another, with the record that keeps it from being built again.
func copyBuild(to, from *api.Package) {
	to.Spec, to.Spec.Environment.Namespace = from.Spec, to.Namespace
	to.Status.BuildStatus, to.Status.BuildInputs = from.Status.BuildStatus, from.Status.BuildInputs
	to.Status.BuildLog = from.Status.BuildLog
}

func keyIn(s stage.Stage, kind api.Kind, name string) api.Key {
	return api.Key{Kind: kind, Namespace: s.Namespace, Name: name}
}
