package pod

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// An app's template, and its unpacked dependencies, are in its pod. So a pod that has or will make a template stays
// with its app: it takes the next save beside the instance that serves, and once it is empty it waits for the next
// start. It goes when the executor's budget drops that template.

// mayStay reports whether a pod could keep a template for a load. Under a memory limit, a template or a second instance
// could get the first killed.
func (p *trackedPod) mayStay(load *driver.Load) bool {
	spec, limits := &load.Function.Spec, p.container(p.runtimeContainer()).Resources.Limits
	return p.owner.Kind == api.KindEnvironment && !p.isShared() && !p.hasSidecar() && limits.Memory().IsZero() &&
		spec.Kind == api.App && !spec.OnceOnly && load.Task.Kind == "" && load.Environment.Spec.GenericInstances() > 0
}

func (p *trackedPod) stays() bool { return p.app != nil && p.state.Templates && !p.retired }

// isWaiting reports whether the pod holds only a template.
func (p *trackedPod) isWaiting() bool { return p.stays() && p.isEmpty() }

// takesNext reports whether a load is the next start of the pod's app. More instances of one version need more pods.
func (p *trackedPod) takesNext(load *driver.Load) bool {
	if !p.stays() || len(p.loading) > 0 || !p.mayStay(load) || !load.Follows(p.app) {
		return false
	}
	return p.isEmpty() || load.Saved && p.app.Saved && !p.runs(load.Version)
}

func (p *trackedPod) serves(function driver.Key) bool {
	for _, held := range p.instances {
		if held.Function == function && held.Task.Kind == "" {
			return true
		}
	}
	return false
}

// mayWait is false once the app has moved on to another pod, or the pool to another template.
func (m *poolManager) mayWait(pod *trackedPod) bool {
	p := m.pools[pod.owner]
	return pod.isWaiting() && p != nil && p.isCurrent(pod) &&
		!slices.ContainsFunc(m.podsOf[pod.owner], func(other *trackedPod) bool { return other.serves(pod.app.Key) })
}

// instanceStarted ends the wait of another pod for the same app.
func (m *poolManager) instanceStarted(started *trackedPod) {
	for _, pod := range m.podsOf[started.owner] {
		if pod.isWaiting() && started.serves(pod.app.Key) {
			m.review(pod)
		}
	}
}

// instanceDied has the app's next start take a new pod, in case this one was the cause.
func (*poolManager) instanceDied(pod *trackedPod, _ time.Time) { pod.app = nil }

// retireWaiting makes room in a namespace, or in all if it is "".
func (t *tracker) retireWaiting(namespace string) {
	for _, pod := range t.pods {
		if pod.isWaiting() && (namespace == "" || namespace == pod.Namespace) {
			pod.retired = true
			t.review(pod)
		}
	}
}
