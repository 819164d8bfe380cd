package env

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/command"
	"fission.local/fission/pkg/server/api"
)

// Choose returns the environment that is named or, if name is "", the one named after the code's
// language. If that is yet to be made, the creations make it.
func Choose(ctx context.Context, to command.Destination, namespace, name string, input code.Input) (*api.Environment, []command.Creation, error) {
	inferred := name == ""
	if inferred {
		language, err := code.Language(input)
		if err != nil {
			return nil, nil, err
		}
		name = string(language)
	}
	found, err := to.Get(ctx, api.KindEnvironment, namespace, name)
	runtime := runtimes.Named(name)
	switch {
	case err == nil:
		return found.(*api.Environment), nil, nil
	case !apierrors.IsNotFound(err):
		return nil, nil, err
	case !inferred && !to.Live():
		// Specs may count on an environment that is kept elsewhere.
		return New(name, runtime), nil, nil
	case runtime == "":
		return nil, nil, fmt.Errorf("%w\nList them with: fission env list", err)
	}
	made := New(name, runtime)
	return made, []command.Creation{{Object: made, Done: fmt.Sprintf("environment '%s' created", name), Shared: true}}, nil
}

// ForUpdate is Choose for a new name. Otherwise it returns the current environment, which need not exist.
func ForUpdate(ctx context.Context, to command.Destination, namespace, name string, current api.Reference) (*api.Environment, []command.Creation, error) {
	if name != "" && name != current.Name {
		return Choose(ctx, to, namespace, name, code.Input{})
	}
	switch found, err := to.Get(ctx, api.KindEnvironment, cmp.Or(current.Namespace, namespace), current.Name); {
	case apierrors.IsNotFound(err):
		missing := New(current.Name, "")
		missing.Namespace = current.Namespace
		return missing, nil, nil
	case err != nil:
		return nil, nil, err
	default:
		return found.(*api.Environment), nil, nil
	}
}
