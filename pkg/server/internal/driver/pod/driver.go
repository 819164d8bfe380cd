// Package pod runs functions in Kubernetes pods. Each pod has an agent, which is the authority on
// what the pod holds; the Kubernetes API is only asked for pods, and told afterwards what became of them.
package pod

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
	"fission.local/fission/pkg/server/internal/notify"
	"fission.local/fission/pkg/server/internal/podagent"
	"fission.local/fission/pkg/server/internal/store"
)

// Config configures a Driver.
type Config struct {
	Client *kube.Client
	Image  podspec.Image
	// Token is the components' own. Agents' credentials are derived from it.
	Token string
	// URL is where pods reach Announcements.
	URL string
	// Link is a URL from which a pod can get an archive that is not a literal.
	Link   func(api.Archive) string
	Logs   driver.Logs
	Limits limits.Limits
}

// Driver is the driver.Driver of a Kubernetes cluster.
type Driver struct {
	Policy
	config Config
	// id tells this run of the executor from others.
	id        string
	signer    podagent.Signer
	templates templates
	// queue holds the pools, functions and pods that may need a call to the Kubernetes API.
	queue store.Queue

	pods, controlPods mirror[*corev1.Pod]
	deployments       mirror[*appsv1.Deployment]
	services          mirror[*corev1.Service]
	autoscalers       mirror[*autoscalingv2.HorizontalPodAutoscaler]

	// Start sets these.
	ctx      context.Context
	observer driver.Observer

	changed notify.Signal
	// mu guards the maps below and all that they lead to. It is never held across I/O.
	mu       sync.Mutex
	members  map[types.UID]*member
	owned    map[store.Key][]*member
	holders  map[string]*member // By the ID of each instance that the observer knows.
	pools    map[store.Key]*pool
	replicas map[store.Key]*replicas
}

// New returns a driver that does nothing until it is started.
func New(config Config) *Driver {
	client, signer := config.Client, podagent.NewSigner(config.Token)
	autoscalers := autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers")
	return &Driver{
		config: config, id: rand.String(10), signer: signer, queue: store.NewQueue(),
		templates: templates{config.Image, podagent.Settings{PublicKey: signer.PublicKey(), Executor: config.URL, Limits: config.Limits}},

		pods:        newMirror(client.Pods()),
		controlPods: mirror[*corev1.Pod]{client.Pods(), client.Pods().Informer(kube.Namespace, kube.ComponentLabel)},
		deployments: newMirror(client.Deployments()),
		services:    newMirror(client.Services()),
		autoscalers: newMirror(kube.For[*autoscalingv2.HorizontalPodAutoscaler](client, autoscalers)),

		members: map[types.UID]*member{}, owned: map[store.Key][]*member{}, holders: map[string]*member{},
		pools: map[store.Key]*pool{}, replicas: map[store.Key]*replicas{},
	}
}

func (d *Driver) locked(work func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	work()
}

// await returns when ctx ends or a condition holds, which it checks under the lock.
func (d *Driver) await(ctx context.Context, condition func() bool) {
	for holds := false; ; {
		next := d.changed.Next()
		if d.locked(func() { holds = condition() }); holds {
			return
		}
		select {
		case <-next:
		case <-time.After(time.Second): // Trouble comes to count by lasting.
		case <-ctx.Done():
			return
		}
	}
}

// announce wakes all that wait for a change.
func (d *Driver) announce() {
	d.changed.Raise()
	d.observer.PodsChanged()
}

func (d *Driver) reconcile(ctx context.Context, key store.Key) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	switch key.Kind {
	case api.KindEnvironment:
		return d.reconcilePool(ctx, key)
	case api.KindFunction:
		return d.reconcileReplicas(ctx, key)
	}
	return d.reconcilePod(ctx, types.UID(key.Name))
}
