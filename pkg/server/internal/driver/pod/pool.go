package pod

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

const (
	// extrasLinger is how long extra pods stay after the last call has stopped waiting.
	extrasLinger = 5 * time.Second
	// maxExtras bounds the pods that are starting for waiting calls.
	maxExtras = 200
	// maxShared bounds the instances of a pod that takes many functions.
	maxShared = 100
	// In a burst, the pods that were taken are replaced once no load has run for burstPause, or after longestBurst.
	burstPause   = 250 * time.Millisecond
	longestBurst = 2 * time.Second
	// longestRefill bounds how long a pod that was taken waits for its turn to be replaced.
	longestRefill = 30 * time.Second
)

// pool is the desired state of an environment's generic pods. A Deployment keeps size of them. Calls that
// wait get extra pods besides, created directly: a Deployment that is scaled up and down while pods are
// taken from it starts many that it then deletes.
type pool struct {
	// environment is nil while the pool is a leftover of an earlier executor.
	environment *api.Environment
	size        int
	grace       time.Duration
	template    corev1.PodTemplateSpec

	// waiting has the calls that wait for a pod, in the order that they came.
	waiting    []waiter
	lastWaited time.Time
	// refusal is why the Deployment, or an extra pod, was not created.
	refusal *podspec.Trouble
}

// waiter is a call that waits for a pod. Those with the same key can share one.
type waiter struct {
	key  string
	load *driver.Load
}

func newPool(grace time.Duration) *pool { return &pool{grace: grace} }

func (p *pool) addWaiting(key string, load *driver.Load) {
	p.waiting, p.lastWaited = append(p.waiting, waiter{key, load}), time.Now()
}

func (p *pool) removeWaiting(key string, load *driver.Load) {
	at := slices.Index(p.waiting, waiter{key, load})
	p.waiting, p.lastWaited = slices.Delete(p.waiting, at, at+1), time.Now()
}

// podsWanted is how many pods the waiting calls need.
func (p *pool) podsWanted() int {
	keys := map[string]bool{}
	for _, call := range p.waiting {
		keys[call.key] = true
	}
	return len(keys)
}

// owesEarlier reports whether a pod should go to a load that has waited longer than this one.
func (p *pool) owesEarlier(pod *trackedPod, load *driver.Load) bool {
	for _, earlier := range p.waiting {
		if earlier.load == load {
			break
		}
		if best, _ := p.choose([]*trackedPod{pod}, earlier.load); best != nil {
			return true
		}
	}
	return false
}

// isCurrent reports whether a pod was made for the environment as it is now.
func (p *pool) isCurrent(pod *trackedPod) bool { return sameInputs(pod, &p.template) }

// choose returns the pod that should load a function now. If there is none, it may return one to
// replace: a generic pod where another namespace's code has run, if only to fail.
func (p *pool) choose(pods []*trackedPod, load *driver.Load) (best, replace *trackedPod) {
	for _, pod := range pods {
		switch {
		case !pod.canLoad() || !p.isCurrent(pod) || pod.failsProbes():
		case pod.tenant != "" && pod.tenant != load.Key.Namespace:
			if pod.isGeneric() {
				replace = pod
			}
		case pod.isShared() && !pod.isEmpty() && hasCapacity(pod, load), pod.takesNext(load):
			return pod, nil
		case pod.isGeneric() && (best == nil || preference(pod) > preference(best)):
			best = pod
		}
	}
	if best != nil {
		return best, nil
	}
	return nil, replace
}

// preference is highest for a pod that the namespace has used already, and next for an extra pod.
func preference(pod *trackedPod) int {
	switch {
	case pod.tenant != "":
		return 2
	case !pod.inDeployment():
		return 1
	}
	return 0
}

func hasCapacity(pod *trackedPod, load *driver.Load) bool {
	if !pod.hasSidecar() {
		return len(pod.instances)+len(pod.loading) < maxShared
	}
	// An image tells its functions apart by UID alone, so it can hold each only once, and never other code for it.
	uid := load.Function.UID
	if version, sent := pod.state.SentVersions[string(uid)]; sent && version != load.Version {
		return false
	}
	return len(pod.state.SentVersions)+len(pod.loading) < maxShared &&
		!slices.ContainsFunc(pod.loading, func(other *driver.Load) bool { return other.Function.UID == uid }) &&
		!slices.ContainsFunc(pod.state.Instances, func(held podagent.Instance) bool { return held.Version == load.Version })
}

// stuck says why waiting is of no use: each of the pool's pods is in trouble, or none can be made.
func (p *pool) stuck(pods []*trackedPod, now time.Time) *podspec.Trouble {
	trouble := p.refusal
	for _, pod := range pods {
		if pod.isGeneric() && p.isCurrent(pod) {
			if trouble = pod.trouble(now); !isFinal(trouble, now) {
				return nil
			}
		}
	}
	if !isFinal(trouble, now) {
		return nil
	}
	return trouble
}

// isFinal reports whether there is trouble that is not worth waiting out.
func isFinal(trouble *podspec.Trouble, now time.Time) bool {
	return trouble != nil && trouble.Remaining(now) <= 0
}

// shortfall is how many pods to create now for the waiting calls, beyond those that the Deployment is about to make.
// StartsAtOnce is as in podspec.Cluster.
func (p *pool) shortfall(pods []*trackedPod, deploymentWorks bool, startsAtOnce int) int {
	var generic, unusable, extras, starting int
	for _, pod := range pods {
		disconnected := pod.isGeneric() && pod.agent.stream == nil && pod.state.Serial > 0
		switch {
		case !p.isCurrent(pod):
		case disconnected, len(pod.loading) > 0 && !pod.isSpecialized():
			if pod.inDeployment() {
				unusable++
			}
		case !pod.isGeneric():
		case pod.inDeployment():
			generic++
		default:
			extras++
			if !pod.state.Ready && !pod.runtimeIsRunning() {
				starting++
			}
		}
	}
	if deploymentWorks {
		generic = max(generic, p.size-unusable)
	}
	return min(min(p.podsWanted()-generic, maxExtras)-extras, cmp.Or(startsAtOnce, maxExtras)-starting)
}

// refillAt is when the pods that have been taken should be replaced. Starting new ones would take the processors from
// the loads of a burst, so it comes after those, unless a call waits for a pod.
func (p *pool) refillAt(pods []*trackedPod, now time.Time) time.Time {
	var times []time.Time
	for _, pod := range pods {
		if pod.inDeployment() && !pod.isEmpty() {
			times = append(times, pod.lastLoad)
		}
	}
	if len(times) < 2 || len(p.waiting) > 0 {
		return now
	}
	last := slices.MaxFunc(times, time.Time.Compare)
	if slices.ContainsFunc(pods, func(pod *trackedPod) bool { return len(pod.loading) > 0 }) {
		last = now
	}
	latest := slices.MinFunc(times, time.Time.Compare).Add(longestBurst)
	return slices.MinFunc([]time.Time{last.Add(burstPause), latest}, time.Time.Compare)
}

// awaitingTurn returns the pods that have been taken, and whose replacements would be too many to start at once. Those
// would take the processors from the calls of the burst. StartsAtOnce is as in podspec.Cluster.
func (p *pool) awaitingTurn(pods []*trackedPod, startsAtOnce int, now time.Time) []*trackedPod {
	var taken []*trackedPod
	starting := p.size
	for _, pod := range pods {
		if pod.inDeployment() && (pod.state.Ready || !pod.isGeneric()) {
			starting--
		}
		if pod.inDeployment() && len(pod.instances) > 0 && now.Sub(pod.lastLoad) < longestRefill {
			taken = append(taken, pod)
		}
	}
	if len(taken) < 2 || len(p.waiting) > 0 || startsAtOnce == 0 {
		return nil
	}
	return taken[min(max(startsAtOnce-starting, 0), len(taken)):]
}

// keepsExtra reports whether an idle extra pod may still be needed. The pool is nil if it has been dropped.
func (p *pool) keepsExtra(pod *trackedPod, now time.Time) bool {
	return p != nil && p.isCurrent(pod) && (len(p.waiting) > 0 || now.Sub(p.lastWaited) < extrasLinger)
}
