// Package driver is the seam between the components and whatever runs functions:
// processes in an embedded cluster, and pods on Kubernetes.
package driver

import (
	"context"
	"io"
	"time"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// The types that drivers share with agents.
type (
	Key         = workload.Key
	Load        = workload.Load
	OpenArchive = workload.OpenArchive
	Logs        = workload.Logs
	Backoff     = workload.Backoff
)

// Driver starts and stops instances for the executor, which decides how many there are and
// when one may go. The methods without a context only record the desired state and never
// block: the driver works towards it in the background, retries, and repairs what others undo.
type Driver interface {
	Policy

	// Start reports each instance that exists already as Started, and returns what else
	// an earlier executor left. The driver then works until ctx ends.
	Start(ctx context.Context, observer Observer) (Leftovers, error)

	// KeepPool holds size generic instances of an environment ready, and more while calls
	// to Specialize wait. A changed environment replaces generic instances, never loaded ones.
	KeepPool(environment *api.Environment, size int)
	// DropPool removes a pool's generic instances.
	DropPool(environment Key)
	// Specialize loads a function into a generic instance from a pool that is being kept,
	// and reports it as Started before it returns nil. It waits for a generic instance if it
	// must, but fails at once with the cause when the code cannot load or the pool is stuck.
	Specialize(ctx context.Context, load *Load) error

	// KeepReplicas holds instances of one function ready, and reports each as Started. After a
	// change of version, the instances of the old one run until they are stopped.
	KeepReplicas(replicas Replicas)
	// DropReplicas removes what KeepReplicas made. The executor has stopped the instances.
	DropReplicas(function Key)

	// Stop ends an instance that has been drained. A replica that is still wanted is replaced.
	Stop(instance string)

	// Memory measures some instances, the pools' spares and the templates. It may take milliseconds.
	Memory(instances []string) Memory
	// DropWarm ends a template that Memory has listed.
	DropWarm(id string)

	// Pods describes every generic, specialized, builder and control pod. The executor adds
	// what only it knows: the requests in flight, and which instances are draining.
	Pods() []api.Pod
	// DeletePod ends one of those pods, after reporting its instances as Leaving.
	DeletePod(ctx context.Context, namespace, name string) error
}

// Observer hears from a Driver. Its methods never block, and may be called from any
// goroutine and with any lock held. The reports on one instance arrive in order.
type Observer interface {
	// Started announces an instance that takes requests. It may be repeated.
	Started(instance Instance)
	// Failed says why a replica cannot start. The driver tries again, backing off.
	Failed(function Key, version string, cause error)
	// Leaving asks for an instance to be drained and then stopped, because something
	// other than the executor wants it gone: an eviction, an autoscaler or a user.
	Leaving(instance string)
	// Exited says that an instance has died, and why, in words for the function's author.
	Exited(instance, cause string)
	// Crowded says that a pod cannot start for lack of room: in a namespace's quota or, for "", on the nodes.
	Crowded(namespace string)
	// Routers names the pods of all routers that are receiving traffic.
	Routers(names []string)
	// PodsChanged says that Pods would now give another answer.
	PodsChanged()
}

// Instance is one function, loaded and listening.
type Instance struct {
	// ID is never used again, not even if the same pod loads the same function anew.
	ID       string
	Function Key
	Version  string
	// Address is "host:port", or the absolute path of a Unix socket.
	Address  string
	Pod      string
	Executor api.ExecutorType
	// Requests is how many it takes at once, as a built-in runtime has found from the code. It is zero for others.
	Requests int
	// Shape is what that runtime has found it to be.
	Shape workload.Shape
	// Startup is how long its function took to load, without any wait for a pod.
	Startup time.Duration
	// Task is that of its load.
	Task workload.Task
}

// Replicas is the desired state of a newdeploy or container function.
type Replicas struct {
	Load *Load
	// Count is ignored while Load.Autoscaled, except that zero stops every replica.
	Count int
	// Shed names drained instances: those that must go now that Count is lower.
	Shed []string
	// Candidate says that Load has yet to pass its check. The replicas of older versions then stay,
	// even once the new ones are ready.
	Candidate bool
}

// Leftovers is what an earlier executor asked for. It stays until it is kept or dropped.
type Leftovers struct {
	Pools []Key
	// Replicas holds the count of each function.
	Replicas map[Key]int
}

// Policy is what a backend can honour. It does no more than look at the local machine.
type Policy interface {
	// Builtin is the runtime of ours that runs an environment here, or "" if its image does.
	Builtin(environment *api.Environment) api.Builtin
	// Autoscales reports whether a function's CPU target and metrics can be honoured here.
	Autoscales() bool
	// Admit refuses a valid object that cannot work here, naming the way out, or warns of
	// the parts that will have no effect. Environment is that of a Function or a Package,
	// and nil for other kinds or if it does not exist.
	Admit(obj api.Object, environment *api.Environment) (warnings []string, err error)
}

// Builder runs builds for the controller, apart from it and with none of its credentials.
type Builder interface {
	// Build writes the build's output to log as it comes, and its result to artifact: a
	// zip, or a single file. It leaves nothing running once it returns.
	Build(ctx context.Context, build Build, log, artifact io.Writer) error
}

// Build is one run of an environment's builder.
type Build struct {
	Package     *api.Package
	Environment *api.Environment
	// Fresh is set for a rebuild, which reuses nothing that an earlier build installed.
	Fresh bool
	// Variables come from the functions that use the package.
	Variables buildvars.Values
}
