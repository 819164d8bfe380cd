package pod

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

// kindData marks the owner of the pod of a function with data. Its Name is the function's.
const kindData api.Kind = "Data"

// dataLinger is how long that pod stays once it is empty, as it is for a moment in every release.
const dataLinger = 30 * time.Second

// dataManager gives each function with data one pod, whose agent runs all its versions, workers and commands. The pod
// has a fixed name and no Deployment, so a second cannot begin before the first has ended.
type dataManager struct {
	*tracker
	templates templates
	loader    loader
	// wanted counts the calls that are waiting for an owner's pod, or are using it for something other than a load.
	wanted map[api.Key]int
}

func dataOwner(function metav1.Object) api.Key {
	return api.Key{Kind: kindData, Namespace: function.GetNamespace(), Name: function.GetName()}
}

func (p *trackedPod) holdsData() bool { return p.owner.Kind == kindData }

func (p *trackedPod) runs(version string) bool {
	return slices.ContainsFunc(p.loading, func(load *driver.Load) bool { return load.Version == version }) ||
		slices.ContainsFunc(p.state.Instances, func(held podagent.Instance) bool { return held.Version == version })
}

// isKnown reports whether the pod is sure to hold no more than it is known to.
func (p *trackedPod) isKnown() bool { return p.state.Serial > 0 || !p.agentIsRunning() }

// data is the template of that pod. It has nothing of a version, so that a release starts no pod.
func (t templates) data(load *driver.Load) corev1.PodTemplateSpec {
	environment, name := load.Environment, load.Function.Name
	meta := podspec.Meta(environment, api.RoleSpecialized)
	meta.Labels[environmentLabel], meta.Labels[functionLabel] = environment.Name, name
	meta.Labels[executorTypeLabel], meta.Annotations[targetAnnotation] = string(api.PoolManager), name
	pod := podspec.Merge(environmentPod(environment),
		&corev1.Container{Resources: withoutZeros(load.Function.Spec.Resources)}, nil)
	t.agent.Data = true
	t.addAgent(&pod, environment.Spec.Runtime.Builtin, max(minPoolGrace, load.Grace()))
	t.cluster.MountData(&meta, &pod, name)
	t.cluster.Adapt(&pod)
	meta.Annotations[inputsAnnotation] = digest(meta, pod)
	return newTemplate(meta, pod)
}

// podChanged retires a pod that has been empty for long enough.
func (m *dataManager) podChanged(pod *trackedPod, now time.Time) {
	switch {
	case !pod.isEmpty() || m.wanted[pod.owner] > 0 || !pod.isKnown():
		pod.emptySince = time.Time{}
	case pod.emptySince.IsZero():
		pod.emptySince = now
		m.reviewAt(pod, now.Add(dataLinger))
	case now.Sub(pod.emptySince) >= dataLinger:
		pod.retired = true
	}
}

func (*dataManager) instanceStarted(*trackedPod)              {}
func (*dataManager) instanceDied(*trackedPod, time.Time)      {}
func (*dataManager) reconcile(context.Context, api.Key) error { return nil }

// want keeps an owner's pod until done is called.
func (m *dataManager) want(owner api.Key) (done func()) {
	m.locked(func() { m.wanted[owner]++ })
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.wanted[owner]--
		if m.wanted[owner] == 0 {
			delete(m.wanted, owner)
		}
		for _, pod := range m.podsOf[owner] {
			pod.emptySince = time.Time{}
			m.review(pod)
		}
	}
}

func (m *dataManager) specialize(ctx context.Context, load *driver.Load) (err error) {
	defer m.want(dataOwner(load.Function))()
	for range maxBadPods {
		var a attempt
		if err = m.awaitPod(ctx, load, false, func(pod *trackedPod) { a = newAttempt(pod, load) }); err != nil {
			return err
		}
		err = m.loader.run(ctx, a, func(err error) {
			if errors.Is(err, errBadPod) {
				a.pod.state.Ready = false // Until its agent says otherwise.
			}
		})
		if !errors.Is(err, errBadPod) {
			break
		}
	}
	return err
}

func (m *dataManager) stage(ctx context.Context, load *driver.Load) error {
	defer m.want(dataOwner(load.Function))()
	if err := m.cluster.adaptClaim(ctx, load); err != nil {
		return err
	}
	var a attempt
	err := m.awaitPod(ctx, load, true, func(pod *trackedPod) {
		a = attempt{pod: pod, load: load, id: "stage", agent: pod.agent, key: pod.state.LoadKey}
	})
	if err != nil || a.pod == nil {
		return err
	}
	request, err := m.loader.loadRequest(a).Seal(a.key)
	if err == nil {
		err = a.agent.peer.Call(ctx, http.MethodPost, podagent.StagePath, request, nil)
	}
	if err != nil && errors.Is(m.loader.explain(ctx, a, err), errBadPod) {
		return nil // That says nothing of the version, whose load stages it in any case.
	}
	return err
}

// awaitPod calls use, under the lock, with a pod that can take a load. If a pod of another template is in use, it waits
// for that to empty, or else returns at once if orNone is set.
func (m *dataManager) awaitPod(ctx context.Context, load *driver.Load, orNone bool, use func(*trackedPod)) error {
	owner, template := dataOwner(load.Function), m.templates.data(load)
	for {
		var done bool
		var failure error
		var delay string
		m.await(ctx, func() bool {
			if len(m.podsOf[owner]) == 0 {
				return true
			}
			pod, now := m.podsOf[owner][0], time.Now()
			suits := sameInputs(pod, &template) || pod.runs(load.Version)
			// A new pod comes sooner than the kubelet's restart, which backs off for minutes.
			crashed := pod.used && !pod.runtimeIsRunning() && pod.causeOfDeath(pod.CreationTimestamp.Time) != ""
			delay = fmt.Sprintf(" (%s is %s)", pod.Name, pod.waitingFor())
			switch {
			case pod.retired || pod.isLeaving():
				delay = fmt.Sprintf(" (%s has yet to end, on the node %s)", pod.Name, pod.Spec.NodeName)
			case suits && pod.canLoad():
				use(pod)
				done = true
			case !pod.isEmpty() || !pod.isKnown():
				done = orNone && !suits
			case !suits || crashed:
				m.retire(pod)
			case isFinal(pod.trouble(now), now):
				failure, done = fmt.Errorf("the pod with the function's data cannot start: %w", pod.trouble(now)), true
				m.retire(pod)
			}
			return done
		})
		switch {
		case done:
			return failure
		case ctx.Err() != nil:
			return fmt.Errorf("the pod with the function's data was not ready%s: %w", delay, context.Cause(ctx))
		}
		created, err := m.cluster.createDataPod(ctx, load, template)
		if err != nil {
			return fmt.Errorf("making the pod with the function's data: %w", err)
		} else if created == nil {
			time.Sleep(refillPause)
			continue
		}
		m.locked(func() { m.track(created) })
	}
}

func (m *dataManager) retire(pod *trackedPod) {
	pod.retired = true
	m.review(pod)
}
