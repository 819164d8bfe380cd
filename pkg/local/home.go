// Package local starts, stops and finds the cluster that commands go to: an embedded or a kind
// cluster on this machine, or an installation that a kubeconfig leads to.
package local

import (
	"context"
	"fmt"

	"fission.local/fission/pkg/server/api"
)

// Driver is a kind of cluster.
type Driver string

// The values of Driver. Up takes the first three.
const (
	Auto     Driver = "auto"
	Kind     Driver = "kind"
	Embedded Driver = "embedded"
	// Installed is a Kubernetes cluster that is not ours to start or stop.
	Installed Driver = "kubernetes"
)

// Home holds the state of one local cluster. Two homes are two independent clusters.
type Home struct {
	// Dir is an absolute path.
	Dir string
	// KubeContext, if set, sends commands to that context of the user's kubeconfig. Otherwise they
	// go to the local cluster, running or not, and to the current context only if there is none.
	KubeContext string
}

// Status describes the cluster that commands go to.
type Status struct {
	Driver    Driver `json:"driver"`
	Running   bool   `json:"running"`
	RouterURL string `json:"routerURL"`
	// API is where this machine reaches a local cluster's API with a token alone.
	API string `json:"api,omitempty"`
	// PID and Log are those of an embedded cluster's server. Only one in the background has such a file.
	PID int    `json:"pid,omitempty"`
	Log string `json:"log,omitempty"`
	// Foreground is set for a server that belongs to a terminal or a supervisor.
	Foreground bool `json:"foreground,omitempty"`
	// Service is the systemd unit that starts the server at boot, and Journal the command that shows its log.
	Service string `json:"service,omitempty"`
	Journal string `json:"journal,omitempty"`
	// Kubeconfig and Context lead to a Kubernetes cluster.
	Kubeconfig string `json:"kubeconfig,omitempty"`
	Context    string `json:"context,omitempty"`
	// Server is set in place of all these for a controller that the user named by its address.
	Server string `json:"server,omitempty"`
	Home   string `json:"home,omitempty"`
}

// Progress is told what a long operation is doing.
type Progress interface {
	// Step calls run, and returns its error.
	Step(title string, run func() error) error
	Notef(format string, args ...any)
}

// cluster is anything that commands can go to.
type cluster interface {
	// status leaves Home to its caller. A stopped cluster is no error.
	status(ctx context.Context) (Status, error)
	connect(ctx context.Context) (*api.Client, error)
	// namespace is where objects go unless the user says otherwise.
	namespace() string
}

// ownCluster is a cluster that a home owns. The methods that change it run under the home's
// lock, and can be run again after any interruption.
type ownCluster interface {
	cluster
	// up makes, starts or upgrades the cluster, as needed, until it serves this program with
	// these options. Their Port and Listen are set, and a port that is new was free just now.
	up(ctx context.Context, options UpOptions, progress Progress) error
	down(ctx context.Context, progress Progress) error
	// hurry keeps a down, whether under way or about to begin, from waiting for requests. It needs no lock.
	hurry(ctx context.Context)
	// remove stops the cluster, and deletes all that up made, or began to.
	remove(ctx context.Context, progress Progress) error
}

// errStopped is what connect returns for a cluster of ours that is not running.
func errStopped(driver Driver) error {
	return fmt.Errorf("the %s cluster is not running\nStart it with: fission up", driver)
}

func (h Home) own(options UpOptions) ownCluster {
	if options.Driver == Kind {
		return newKind(h, options)
	}
	return newEmbedded(h, options)
}

func (h Home) current() (cluster, error) {
	if h.KubeContext == "" {
		if remembered, err := h.readState(); err != nil || remembered.Driver != "" {
			return h.own(remembered), err
		}
	}
	return installed{h.KubeContext}, nil
}

// Connect returns a client of the cluster's controller.
func (h Home) Connect(ctx context.Context) (*api.Client, error) {
	current, err := h.current()
	if err != nil {
		return nil, err
	}
	client, err := current.connect(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx) // A probe that was interrupted says nothing about the cluster.
	}
	return client, err
}

// Status says which cluster commands go to, and whether it runs.
func (h Home) Status(ctx context.Context) (Status, error) {
	current, err := h.current()
	if err != nil {
		return Status{}, err
	}
	status, err := current.status(ctx)
	status.Home = h.Dir
	return status, err
}

// Namespace is where objects go unless the user says otherwise.
func (h Home) Namespace() string {
	current, err := h.current()
	if err != nil {
		return "default" // Connect reports the error.
	}
	return current.namespace()
}
