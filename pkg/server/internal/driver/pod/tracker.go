package pod

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/notify"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// refillPause lets a cold start's first request be answered before the work that follows from it begins.
const refillPause = 50 * time.Millisecond

// manager decides what becomes of the pods of one kind of owner: an environment's pool, or a function's replicas.
// All but reconcile are called with the lock held.
type manager interface {
	// podChanged follows any news of a pod.
	podChanged(pod *trackedPod, now time.Time)
	// instanceStarted and instanceDied come before the observer is told.
	instanceStarted(pod *trackedPod)
	instanceDied(pod *trackedPod, started time.Time)
	// reconcile makes an owner's objects in Kubernetes what they should be.
	reconcile(ctx context.Context, owner api.Key) error
}

// tracker knows the pods of all pools and replicas. Its methods need the lock, unless they take it or a context.
type tracker struct {
	cluster  *cluster
	managers map[api.Kind]manager
	// connect keeps a pod's agent connected until the pod is gone.
	connect func(*trackedPod)
	// queue holds the pools, functions and pods that may need a call to the Kubernetes API.
	queue   store.Queue
	changed notify.Signal

	// mu guards what follows, and the managers' state. It is never held across I/O.
	mu        sync.Mutex
	instances instances
	pods      map[types.UID]*trackedPod
	podsOf    map[api.Key][]*trackedPod
}

func newTracker(cluster *cluster, logs logReader) *tracker {
	return &tracker{
		cluster: cluster, queue: store.NewQueue(), instances: instances{logs: logs, podOf: map[string]*trackedPod{}},
		pods: map[types.UID]*trackedPod{}, podsOf: map[api.Key][]*trackedPod{},
	}
}

func (t *tracker) locked(work func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	work()
}

// await returns when ctx ends or a condition holds, which it checks under the lock.
func (t *tracker) await(ctx context.Context, condition func() bool) {
	for holds := false; ; {
		next := t.changed.Next()
		t.locked(func() { holds = condition() })
		if holds {
			return
		}
		select {
		case <-next:
		case <-time.After(time.Second): // Some trouble counts only once it has lasted, and nothing signals that.
		case <-ctx.Done():
			return
		}
	}
}

// notify wakes all that wait for a change.
func (t *tracker) notify() {
	t.changed.Raise()
	t.instances.observer.PodsChanged()
}

// onPodEvent takes the lock.
func (t *tracker) onPodEvent(object *corev1.Pod, deleted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch pod := t.pods[object.UID]; {
	case pod != nil && deleted:
		pod.Pod = object
		t.forget(pod)
	case pod != nil:
		pod.Pod = object
		pod.agent.dialNow()
		t.review(pod)
	case !deleted:
		t.track(object)
	}
	if !deleted {
		t.noteUnscheduled(object)
	}
	t.notify()
}

// track begins to follow a pod, if it is new and belongs to a pool or a function.
func (t *tracker) track(object *corev1.Pod) {
	owner, ours := ownerOf(object)
	if !ours || t.pods[object.UID] != nil {
		return
	}
	pod := &trackedPod{
		podObject: podObject{object}, owner: owner, manager: t.managers[owner.Kind], cluster: t.cluster.traits,
		agent: connection{redial: make(chan struct{}, 1)}, instances: map[string]*instance{}, stopping: map[string]bool{},
	}
	pod.ctx, pod.cancel = context.WithCancel(t.instances.ctx)
	t.pods[pod.UID], t.podsOf[owner] = pod, append(t.podsOf[owner], pod)
	go t.connect(pod)
	t.review(pod)
}

func (t *tracker) forget(pod *trackedPod) {
	t.instances.endAll(pod, "its pod was deleted")
	pod.cancel()
	delete(t.pods, pod.UID)
	t.podsOf[pod.owner] = slices.DeleteFunc(t.podsOf[pod.owner], func(other *trackedPod) bool { return other == pod })
	if len(t.podsOf[pod.owner]) == 0 {
		delete(t.podsOf, pod.owner)
	}
	t.queue.Add(pod.owner)
}

// review acts on all that is known of a pod. Every change to a pod ends here.
func (t *tracker) review(pod *trackedPod) {
	if pod.ctx.Err() != nil {
		return
	}
	now := time.Now()
	t.instances.endDead(pod)
	if pod.isLost(now) {
		t.instances.endAll(pod, "its pod, or the node "+pod.Spec.NodeName+", stopped answering")
		pod.retired = true
	}
	if pod.isLeaving() {
		t.instances.reportLeaving(pod)
	}
	if pod.DeletionTimestamp != nil && !pod.state.Leaving {
		pod.agent.send(http.MethodPost, podagent.LeavePath) // PID 1 loses a signal that comes in its first moments.
	}
	pod.manager.podChanged(pod, now)
	t.queue.Add(podKey(pod))
	t.queue.AddAfter(pod.owner, refillPause)
	t.notify()
}

// reviewAt schedules a pod's next review, in place of any that was scheduled before.
func (t *tracker) reviewAt(pod *trackedPod, when time.Time) {
	if pod.reviewTimer != nil {
		pod.reviewTimer.Stop()
	}
	pod.reviewTimer = time.AfterFunc(time.Until(when), func() { t.locked(func() { t.review(pod) }) })
}

// reviewOwner follows a change to an owner's desired state, or to the objects that were made for it.
func (t *tracker) reviewOwner(owner api.Key) {
	for _, pod := range t.podsOf[owner] {
		if pod.isReplica() || pod.isWaiting() {
			t.review(pod)
		}
	}
	t.queue.Add(owner)
	t.notify()
}

func (t *tracker) stop(id string) {
	if pod := t.instances.podOf[id]; pod != nil {
		t.instances.remove(pod, id)
		pod.retired = pod.retired || pod.isReplica()
		t.review(pod)
	}
}
