package stage

import (
	"context"
	"fmt"
	"strings"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/server/api"
)

// planSpecs applies the specs to the target, with the source's code in place of the project's files.
// So new code arrives with the routes and variables that it needs. The specs must be those that
// the source runs, or settings that were never tried there would reach the target.
func (m *promotion) planSpecs(ctx context.Context) (*plan.Plan, error) {
	untried, err := m.planSpecsFor(ctx, m.from)
	if err != nil {
		return nil, err
	}
	for _, step := range untried.Steps {
		if step.Action == api.Create {
			return nil, m.errSpecsDiffer(step.Key().Unquoted() + " is not there")
		}
		for _, change := range step.Changes {
			if !strings.HasPrefix(change.Field, "metadata.") {
				return nil, m.errSpecsDiffer(step.Key().Unquoted() + " has another " + change.Field)
			}
		}
	}
	return m.planSpecsFor(ctx, m.to)
}

func (m *promotion) errSpecsDiffer(how string) error {
	return fmt.Errorf("the specs are not those that the stage %s runs: %s\n"+
		"Check out the ones that it runs, or try these there first: fission spec apply --stage %[1]s", m.from.Name, how)
}

func (m *promotion) planSpecsFor(ctx context.Context, s stage.Stage) (*plan.Plan, error) {
	directory, err := specdir.Read(specdir.Options{Path: m.path, Stage: s.Name})
	if err != nil {
		return nil, err
	}
	if err := directory.Check(false); err != nil {
		return nil, err
	}
	for _, pkg := range specdir.Objects[*api.Package](directory) {
		key := keyIn(m.from, api.KindPackage, pkg.Name)
		built, _ := m.source[key].(*api.Package)
		switch {
		case built == nil || !built.Deployable():
			return nil, m.errSpecsDiffer(key.Unquoted() + " is not built there")
		case built.Spec.Environment.Name != pkg.Spec.Environment.Name:
			return nil, m.errSpecsDiffer(key.Unquoted() + " was built for another environment")
		}
		copyBuild(pkg, built)
	}
	for _, fn := range specdir.Objects[*api.Function](directory) {
		running, _ := m.source[keyIn(m.from, api.KindFunction, fn.Name)].(*api.Function)
		if running != nil && running.Spec.Executor() == api.Container && fn.Spec.Executor() == api.Container {
			fn.Spec.PodSpec.Containers[0].Image = running.Spec.PodSpec.Containers[0].Image
		}
	}
	return plan.Make(ctx, m.client, directory, plan.Options{Source: m.from.Namespace})
}
