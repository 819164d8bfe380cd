package local

import (
	"context"
	"errors"

	"fission.local/fission/pkg/server/api"
)

var errNoKind = errors.New("this build has no kind driver")

// kindObstacle says in one line why Auto should not choose kind, or returns nil.
func kindObstacle(context.Context, UpOptions) error { return errNoKind }

func newKind(Home, UpOptions) ownCluster { return absent{errNoKind} }

func newInstalled(Home) cluster {
	return absent{errors.New("there is no cluster yet\nStart one with: fission up")}
}

type absent struct{ err error }

func (a absent) status(context.Context) (Status, error)        { return Status{}, a.err }
func (a absent) connect(context.Context) (*api.Client, error)  { return nil, a.err }
func (a absent) namespace() string                             { return "default" }
func (a absent) up(context.Context, UpOptions, Progress) error { return a.err }
func (a absent) down(context.Context, Progress) error          { return nil }
func (a absent) remove(context.Context, Progress) error        { return nil }
