package pod

import (
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// podStart is about what a generic pod saves.
const podStart = 2 * time.Second

// Memory implements driver.Driver. What the nodes have free is unknown: the observer hears when they are Crowded.
func (d *Driver) Memory(instances []string) driver.Memory {
	memory := driver.Memory{Free: math.MaxInt64, Instances: map[string]int64{}, Spares: map[driver.Key]driver.Spare{}}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range instances {
		if pod := d.instances.podOf[id]; pod != nil {
			memory.Instances[id] = pod.bytes() / int64(len(pod.instances))
		}
	}
	spares := map[driver.Key][]int64{}
	for _, pod := range d.pods {
		// A pod that takes many functions serves a whole burst.
		if pod.owner.Kind == api.KindEnvironment && pod.isGeneric() && pod.canLoad() && !pod.isShared() {
			spares[keyOf(pod.owner)] = append(spares[keyOf(pod.owner)], pod.bytes())
		}
		for _, warm := range pod.state.Warm {
			warm.ID = string(pod.UID) + "/" + warm.ID
			if pod.isWaiting() {
				warm.Bytes = pod.bytes()
			}
			memory.Warm = append(memory.Warm, warm)
		}
	}
	for key, sizes := range spares { // By the largest, one "kubectl exec" would make a whole pool shrink.
		slices.Sort(sizes)
		memory.Spares[key] = driver.Spare{Bytes: sizes[len(sizes)/2], Saves: podStart}
	}
	return memory
}

// bytes is what the pod uses or, if that is more, reserves.
func (p *trackedPod) bytes() int64 {
	var reserved int64
	for _, container := range p.Spec.Containers {
		reserved += container.Resources.Requests.Memory().Value()
	}
	return max(p.state.MemoryBytes, reserved)
}

// DropWarm implements driver.Driver.
func (d *Driver) DropWarm(id string) {
	uid, own, _ := strings.Cut(id, "/")
	d.locked(func() {
		if pod := d.pods[types.UID(uid)]; pod != nil {
			pod.agent.send(http.MethodDelete, podagent.WarmPath+"/"+url.PathEscape(own))
		}
	})
}

// noteUnscheduled tells the observer if no node has room for a pod.
func (t *tracker) noteUnscheduled(pod *corev1.Pod) {
	trouble := podspec.Stuck(pod)
	if trouble != nil && trouble.Reason == corev1.PodReasonUnschedulable &&
		(strings.Contains(trouble.Message, "Insufficient") || strings.Contains(trouble.Message, "Too many pods")) {
		t.retireWaiting("")
		t.instances.observer.Crowded("")
	}
}

// noteRefusal tells the observer if a namespace's quota is why the API server has refused a pod. It takes the lock.
func (t *tracker) noteRefusal(namespace, why string) {
	if strings.Contains(why, "exceeded quota") {
		t.locked(func() { t.retireWaiting(namespace) })
		t.instances.observer.Crowded(namespace)
	}
}
