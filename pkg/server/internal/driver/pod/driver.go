// Package pod runs functions in Kubernetes pods. Each pod has an agent, which is the authority on what
// the pod holds. The Kubernetes API provides the pods, and is told afterwards what they were used for.
//
// One lock, the tracker's, guards all state. Decisions are made under it, with no I/O. Calls to the
// Kubernetes API are left to a work queue, so running pods stay usable while the API is down.
package pod

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// Config configures a Driver.
type Config struct {
	Client  *kube.Client
	Image   podspec.Image
	Cluster podspec.Cluster
	// Isolated is set if a NetworkPolicy closes the pods to all but the components.
	Isolated bool
	// Token is the components' own. Agents' credentials are derived from it.
	Token string
	// URL is where pods reach Announcements.
	URL string
	// StateURL is where pods reach keyed state.
	StateURL string
	// Link is a URL from which a pod can get an archive that is not a literal.
	Link   func(api.Archive) string
	Logs   driver.Logs
	Limits limits.Limits
}

// Driver is the driver.Driver of a Kubernetes cluster.
type Driver struct {
	Policy
	*tracker
	pools    *poolManager
	replicas *replicaManager
	data     *dataManager
}

// New returns a driver that does nothing until it is started.
func New(config Config) *Driver {
	signer, cluster := podagent.NewSigner(config.Token), newCluster(config.Client, config.Image)
	cluster.traits, cluster.isolated = config.Cluster, config.Isolated
	agent := podagent.Settings{PublicKey: signer.PublicKey(), Executor: config.URL, Limits: config.Limits}
	templates := templates{image: config.Image, agent: agent, cluster: config.Cluster, stateURL: config.StateURL}
	logs := logReader{config.Client, config.Logs}
	t := newTracker(cluster, logs)
	loader := loader{t, logs, config.Link}
	d := &Driver{
		tracker:  t,
		pools:    &poolManager{t, templates, loader, map[api.Key]*pool{}},
		replicas: &replicaManager{t, templates, loader, map[api.Key]*replicas{}},
		data:     &dataManager{t, templates, loader, map[api.Key]int{}},
	}
	t.connect = connector{t, signer, logs}.keepConnected
	t.managers = map[api.Kind]manager{api.KindEnvironment: d.pools, api.KindFunction: d.replicas, kindData: d.data}
	return d
}

// KeepPool implements driver.Driver.
func (d *Driver) KeepPool(environment *api.Environment, size int) { d.pools.keep(environment, size) }

// DropPool removes a pool's Deployment and its generic pods.
func (d *Driver) DropPool(environment driver.Key) { d.pools.drop(poolOwner(environment)) }

// KeepReplicas implements driver.Driver.
func (d *Driver) KeepReplicas(desired driver.Replicas) { d.replicas.keep(desired) }

// DropReplicas removes a function's Deployment, Service and autoscaler.
func (d *Driver) DropReplicas(function driver.Key) { d.replicas.drop(replicaOwner(function)) }

// Specialize claims a pod in memory and has its agent load the function. Kubernetes is told afterwards.
func (d *Driver) Specialize(ctx context.Context, load *driver.Load) error {
	if load.Function.Spec.KeepsData() {
		return d.data.specialize(ctx, load)
	}
	return d.pools.specialize(ctx, load)
}

// Stage implements driver.Stager.
func (d *Driver) Stage(ctx context.Context, load *driver.Load) error {
	if !load.Function.Spec.KeepsData() {
		return nil
	}
	return d.data.stage(ctx, load)
}

// Stop has the agent end an instance. A pod that is left with none is deleted or replaced.
func (d *Driver) Stop(id string) { d.locked(func() { d.stop(id) }) }

func (d *Driver) reconcile(ctx context.Context, key api.Key) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if key.Kind == kindPod {
		return d.reconcilePod(ctx, types.UID(key.Name))
	}
	err := d.managers[key.Kind].reconcile(ctx, key)
	if err != nil {
		d.noteRefusal(key.Namespace, err.Error())
	}
	return err
}

// runPhases stops at the first phase that fails.
func runPhases(ctx context.Context, phases ...func(context.Context) error) error {
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}
