package lostnodes

import (
	"context"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"fission.local/fission/internal/kube"
)

const (
	// A kubelet renews its Lease every 10 s. After leftToKubernetes, the node has been tainted.
	overdueAfter     = 12 * time.Second
	leftToKubernetes = 2 * time.Minute
)

// Renewals knows when each kubelet was last seen to renew its Lease. That is by this machine's clock:
// the time in a Lease is by the node's, which may be wrong by any amount.
type Renewals struct {
	mu    sync.Mutex
	nodes map[string]renewal
}

type renewal struct{ stated, seen time.Time }

// Watch follows the Leases until ctx ends. A standby does so too, so that it knows their ages when it takes over.
func Watch(ctx context.Context, client *kube.Client) (*Renewals, error) {
	r := &Renewals{nodes: map[string]renewal{}}
	leases := client.Leases().Informer(corev1.NamespaceNodeLease, "")
	_, err := leases.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { r.observe(obj.(*coordinationv1.Lease)) },
		UpdateFunc: func(_, obj any) { r.observe(obj.(*coordinationv1.Lease)) },
		DeleteFunc: r.forget,
	})
	go leases.RunWithContext(ctx)
	return r, err
}

func (r *Renewals) observe(lease *coordinationv1.Lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if stated := lease.Spec.RenewTime; stated != nil && !stated.Time.Equal(r.nodes[lease.Name].stated) {
		r.nodes[lease.Name] = renewal{stated: stated.Time, seen: time.Now()}
	}
}

func (r *Renewals) forget(obj any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
		delete(r.nodes, name.Name)
	}
}

func (r *Renewals) overdue() (nodes []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for node, last := range r.nodes {
		if age := time.Since(last.seen); age >= overdueAfter && age <= leftToKubernetes {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
