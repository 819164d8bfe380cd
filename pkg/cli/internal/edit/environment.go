package edit

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/specdir"
	"fission.local/fission/pkg/server/api"
)

// DefaultGracePeriod is how many seconds a stopping instance may drain for, unless its environment says otherwise.
const DefaultGracePeriod = 360

// NewEnvironment returns an environment with the command line's defaults.
func NewEnvironment(name string, runtime api.Builtin) *api.Environment {
	return &api.Environment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.EnvironmentSpec{
		Version: 3, Runtime: api.Runtime{Builtin: runtime},
		Poolsize: api.DefaultPoolsize, PoolGrows: true, TerminationGracePeriod: DefaultGracePeriod,
	}}
}

// ChooseEnvironment returns the environment that is named or, if name is "", the one named after the code's
// language. If that does not exist yet, the steps create it.
func (d Deployer) ChooseEnvironment(
	ctx context.Context, name string, input code.Input,
) (*api.Environment, []*plan.Step, error) {
	if name != "" {
		return d.environmentNamed(ctx, name, false)
	}
	if len(input.Include) == 0 {
		return nil, nil, session.Usagef("an image does not show its language, so name the environment with --env")
	}
	language, err := code.Language(input)
	if err != nil {
		return nil, nil, err
	}
	return d.EnvironmentOf(ctx, language)
}

// EnvironmentOf is ChooseEnvironment for a language that is known.
func (d Deployer) EnvironmentOf(ctx context.Context, language api.Builtin) (*api.Environment, []*plan.Step, error) {
	return d.environmentNamed(ctx, string(language), true)
}

// EnvironmentOn is EnvironmentOf for one version of a language, which has an environment of its own.
func (d Deployer) EnvironmentOn(
	ctx context.Context, name string, language api.Builtin, images descriptor.Images,
) (*api.Environment, []*plan.Step, error) {
	made := NewEnvironment(name, language)
	made.Spec.Runtime.Image, made.Spec.Builder.Image = images.Runtime, images.Builder
	return d.findOrMake(ctx, made, true)
}

func (d Deployer) environmentNamed(
	ctx context.Context, name string, inferred bool,
) (*api.Environment, []*plan.Step, error) {
	return d.findOrMake(ctx, NewEnvironment(name, runtimes.Named(name)), inferred)
}

func (d Deployer) findOrMake(
	ctx context.Context, made *api.Environment, inferred bool,
) (*api.Environment, []*plan.Step, error) {
	name := made.Name
	found, err := get[*api.Environment](ctx, d, api.Reference{Name: name})
	switch {
	case !apierrors.IsNotFound(err):
		return found, nil, err
	case !inferred && !d.To.Live():
		return made, nil, nil // Specs may count on an environment that is kept elsewhere.
	case made.Spec.Runtime.Builtin == "":
		return nil, nil, fmt.Errorf("%w\nList them with: fission env list", err)
	case !d.To.Live():
		// Other code of the language uses it too, and may have made it on the cluster already.
		made.Annotations = map[string]string{specdir.SharedAnnotation: "true"}
	}
	return made, []*plan.Step{plan.Creating(made, fmt.Sprintf("environment '%s' created", name))}, nil
}

// environmentFor is ChooseEnvironment for a new name. Otherwise it returns the package's, which need not exist.
func (d Deployer) environmentFor(
	ctx context.Context, p *api.Package, name string,
) (*api.Environment, []*plan.Step, error) {
	current := p.Spec.Environment
	if name != "" && name != current.Name {
		return d.ChooseEnvironment(ctx, name, code.Input{})
	}
	found, err := get[*api.Environment](ctx, d, current)
	if apierrors.IsNotFound(err) {
		found, err = &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: current.Namespace, Name: current.Name}}, nil
	}
	return found, nil, err
}
