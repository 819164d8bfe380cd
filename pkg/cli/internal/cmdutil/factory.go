// Package cmdutil holds what all commands are built from: their dependencies, settings, generic verbs, output
// formats and errors.
package cmdutil

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/cli/internal/plan"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/cli/internal/stage"
	"fission.local/fission/pkg/cli/internal/term"
	"fission.local/fission/pkg/server/api"
)

// Factory gives commands what they depend on. The session's settings are in place only once a command runs.
type Factory struct {
	*session.Session
	// Redirect, if set, adds flags to each command that has a Destination. What it returns gives
	// the Destination that those flags chose, or nil for the cluster.
	Redirect func(cmd *cobra.Command) func() (plan.Destination, error)
	// SpecFiles returns the Destination that is a spec directory. The first write makes that if need be, for
	// a deployment of this name.
	SpecFiles func(path, deployment string, dry bool) (plan.Destination, error)

	// stage is the one that the global --stage names, if any.
	stage stage.Stage
}

// NewFactory returns the Factory of one run.
func NewFactory(streams *term.Streams) *Factory {
	keepOrder()
	return &Factory{Session: &session.Session{IO: streams, Now: time.Now}}
}

// Objects connects, and returns the objects of type T.
func Objects[T api.Object](ctx context.Context, f *Factory) (api.Objects[T], error) {
	client, err := f.Client(ctx)
	return api.Of[T](client), err
}

// Get reads an object of the current namespace.
func Get[T api.Object](ctx context.Context, f *Factory, name string) (none T, _ error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return none, err
	}
	return objects.Get(ctx, f.Namespace(), name)
}

// List reads the objects of a namespace, or of all if it is "".
func List[T api.Object](ctx context.Context, f *Factory, namespace string) ([]T, error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return nil, err
	}
	return objects.List(ctx, namespace)
}

// Modify changes an object of the current namespace, as api.Objects.Modify does.
func Modify[T api.Object](ctx context.Context, f *Factory, name string, change func(T) error) (none T, _ error) {
	objects, err := Objects[T](ctx, f)
	if err != nil {
		return none, err
	}
	return objects.Modify(ctx, f.Namespace(), name, change)
}
