package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/server/api"
)

// Destination is where a command puts the objects that it makes: the cluster, or spec files.
type Destination interface {
	// Live reports whether what is written here is built and served.
	Live() bool
	// Get fails with an error that apierrors.IsNotFound recognises.
	Get(ctx context.Context, kind api.Kind, namespace, name string) (api.Object, error)
	// Archive turns code into what a package holds.
	Archive(ctx context.Context, input code.Input) (api.Archive, error)
	// Create writes all the objects, in order, or none. An object with no namespace goes to the current one.
	Create(ctx context.Context, creations ...Creation) error
	// Modify changes one object, and may call change more than once.
	Modify(ctx context.Context, kind api.Kind, namespace, name string, change func(api.Object) error) error
}

// Creation is a new object, with the line, if any, to print once the cluster has it.
type Creation struct {
	Object api.Object
	Done   string
	// Shared marks an object that another command may be making at the same time, and welcome to.
	Shared bool
}

// Destination adds the flags that choose one. What it returns gives the choice once the command runs.
func (f *Factory) Destination(cmd *cobra.Command) func(context.Context) (Destination, error) {
	redirected := func() (Destination, error) { return nil, nil }
	if f.Redirect != nil {
		redirected = f.Redirect(cmd)
	}
	return func(ctx context.Context) (Destination, error) {
		if destination, err := redirected(); destination != nil || err != nil {
			return destination, err
		}
		return f.Cluster(ctx)
	}
}

// Cluster is the Destination of a command that offers no other.
func (f *Factory) Cluster(ctx context.Context) (Destination, error) {
	client, err := f.Client(ctx)
	if err != nil {
		return nil, err
	}
	return cluster{f, client}, nil
}

type cluster struct {
	factory *Factory
	client  *api.Client
}

func (c cluster) Live() bool { return true }

func (c cluster) Get(ctx context.Context, kind api.Kind, namespace, name string) (api.Object, error) {
	return c.client.Objects(kind).Get(ctx, namespace, name)
}

func (c cluster) Archive(ctx context.Context, input code.Input) (api.Archive, error) {
	return code.Archive(ctx, c.client, c.factory.IO, input)
}

func (c cluster) Modify(ctx context.Context, kind api.Kind, namespace, name string, change func(api.Object) error) error {
	_, err := c.client.Objects(kind).Modify(ctx, namespace, name, change)
	return err
}

func (c cluster) Create(ctx context.Context, creations ...Creation) error {
	if err := c.check(ctx, creations); err != nil {
		return err
	}
	var made []Creation
	for _, creation := range creations {
		// The server carries a write through, so Ctrl-C must wait to hear whether there is one to undo.
		_, err := c.client.Objects(api.KindOf(creation.Object)).Create(context.WithoutCancel(ctx), creation.Object)
		if creation.tolerates(err) {
			continue
		}
		if err == nil || apierrors.IsTimeout(err) {
			made = append(made, creation)
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return errors.Join(err, c.undo(ctx, made))
		}
	}
	for _, creation := range made {
		if creation.Done != "" {
			c.factory.IO.Linef("%s", creation.Done)
		}
	}
	return nil
}

func (c Creation) tolerates(err error) bool { return c.Shared && apierrors.IsAlreadyExists(err) }

// check finds what would fail before anything is stored. The first object needs no trial: if it
// is refused, there is nothing to undo.
func (c cluster) check(ctx context.Context, creations []Creation) error {
	for _, creation := range creations {
		if creation.Object.GetNamespace() == "" {
			creation.Object.SetNamespace(c.factory.Namespace())
		}
		api.Default(creation.Object)
		if err := api.Validate(creation.Object); err != nil {
			return err
		}
	}
	// A trial would warn of the objects before it, which are still missing.
	quiet := *c.client
	quiet.Warn = nil
	for _, creation := range creations[1:] {
		if _, err := quiet.Objects(api.KindOf(creation.Object)).Create(ctx, creation.Object, api.DryRun); err != nil && !creation.tolerates(err) {
			return err
		}
	}
	return nil
}

// undo works after Ctrl-C too.
func (c cluster) undo(ctx context.Context, made []Creation) (failures error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
	defer cancel()
	for _, creation := range slices.Backward(made) {
		obj, kind := creation.Object, api.KindOf(creation.Object)
		err := c.client.Objects(kind).Delete(ctx, obj.GetNamespace(), obj.GetName())
		if err != nil && !apierrors.IsNotFound(err) && !creation.Shared {
			failures = errors.Join(failures, fmt.Errorf("%s %q was made and could not be removed again: %w", kind.Noun(), obj.GetName(), err))
		}
	}
	return failures
}
