package plan

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"fission.local/fission/pkg/cli/internal/code"
	"fission.local/fission/pkg/cli/internal/session"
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
	// Write carries out all the steps or none. An object with no namespace goes to the current one.
	Write(ctx context.Context, steps ...*Step) error
}

// Creating is the step that creates an object. Done is printed once the cluster has it, unless it is "".
func Creating(obj api.Object, done string) *Step {
	return &Step{Write: api.Write{Action: api.Create, Object: obj}, Done: done}
}

// Updating is Creating for an object that was read from the Destination. It conflicts if that has changed since.
func Updating(obj api.Object, done string) *Step {
	return &Step{Write: api.Write{Action: api.Update, Object: obj}, Done: done}
}

// Deleting is the step that deletes an object.
func Deleting(obj api.Object) *Step { return &Step{Write: api.Write{Action: api.Delete, Object: obj}} }

// Retry plans and writes again while another writer gets in between. An object that exists on
// two attempts in a row is not such a race.
func Retry(attempt func() error) error {
	backoff := wait.Backoff{Duration: time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 16}
	for previous := ""; ; time.Sleep(backoff.Step()) {
		err := attempt()
		raced := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) && err.Error() != previous
		if !raced || backoff.Steps == 0 {
			return err
		}
		previous = err.Error()
	}
}

// Cluster is the Destination that is the session's cluster.
func Cluster(ctx context.Context, s *session.Session) (Destination, error) {
	client, err := s.Client(ctx)
	return cluster{s, client, map[string]api.Archive{}}, err
}

type cluster struct {
	session *session.Session
	client  *api.Client
	// packed saves a retry from packing again.
	packed map[string]api.Archive
}

func (c cluster) Live() bool { return true }

func (c cluster) Get(ctx context.Context, kind api.Kind, namespace, name string) (api.Object, error) {
	return c.client.Objects(kind).Get(ctx, namespace, name)
}

func (c cluster) Archive(ctx context.Context, input code.Input) (_ api.Archive, err error) {
	key := fmt.Sprintf("%#v", input)
	if c.packed[key].Empty() {
		c.packed[key], err = code.Archive(ctx, c.client, c.session.IO, input)
	}
	return c.packed[key], err
}

func (c cluster) Write(ctx context.Context, steps ...*Step) error {
	for _, step := range steps {
		if step.Object.GetNamespace() == "" {
			step.Object.SetNamespace(c.session.Namespace())
		}
		api.Default(step.Object)
	}
	if err := Submit(ctx, c.client, steps); err != nil {
		return err
	}
	warn(c.client, steps)
	for _, step := range steps {
		if step.Done != "" {
			c.session.IO.Linef("%s", step.Done)
		}
	}
	return nil
}
