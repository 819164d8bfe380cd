package pod

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
)

// reconcileCase lists the objects that exist, and the writes that should follow.
type reconcileCase struct {
	pods [][]change
	// deployment changes the existing Deployment, which is otherwise as it should be.
	deployment                 func(*appsv1.Deployment)
	missing, dropped, leftover bool
	waiting                    int
	refuse                     string
	want                       string
}

func ofAnOlderTemplate(d *appsv1.Deployment)   { d.Spec.Template.Annotations[inputsAnnotation] = "older" }
func ofAnEarlierExecutor(d *appsv1.Deployment) { d.Annotations[executorAnnotation] = "earlier" }

func (c reconcileCase) run(t *testing.T, o *offline, owner api.Key, existing *appsv1.Deployment) {
	o.add(t, podsOf(existing.Spec.Template, c.pods)...)
	existing.Annotations[executorAnnotation] = o.cluster.executorID
	if c.deployment != nil {
		c.deployment(existing)
	}
	o.refuse = c.refuse
	if !c.missing {
		_ = o.cluster.deployments.informer.GetStore().Add(existing)
	}
	if err := o.reconcile(t.Context(), owner); (err != nil) != (c.refuse != "") {
		t.Errorf("the error is %v", err)
	}
	if got := strings.Join(append(o.writes, o.reports...), ", "); got != c.want {
		t.Errorf("got %q, want %q", got, c.want)
	}
}

func TestReconcilingAPool(t *testing.T) {
	relabelled := func(p *trackedPod) { p.relabelled = true }
	for name, c := range map[string]reconcileCase{
		"steady":              {pods: [][]change{{}, {serving, relabelled}, {loading}}},
		"new":                 {missing: true, want: "APPLY deployments"},
		"after a cold start":  {pods: [][]change{{serving}}, want: "PATCH pods/a"},
		"adopted":             {deployment: ofAnEarlierExecutor, want: "PATCH deployments"},
		"a leftover":          {leftover: true, deployment: ofAnEarlierExecutor},
		"a burst":             {waiting: 3, want: "POST pods, POST pods"},
		"dropped during load": {dropped: true, pods: [][]change{{loading}}, want: "PATCH pods/a, DELETE deployments"},
		"changed during load": {
			deployment: ofAnOlderTemplate, pods: [][]change{{loading}}, want: "PATCH pods/a, APPLY deployments",
		},
		"unchanged until pods in use are safe": {
			deployment: ofAnOlderTemplate, pods: [][]change{{serving}}, refuse: "PATCH", want: "PATCH pods/a",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, p := newOffline(t), poolOf(t, 1, c.waiting)
			owner := api.KeyOf(p.environment)
			if c.leftover {
				o.pools.pools[owner] = newPool(time.Hour)
			} else if !c.dropped {
				o.pools.pools[owner] = p
			}
			c.run(t, o, owner, desiredDeployment(owner, p.template, 1, false))
			if (p.refusal != nil) != (c.refuse != "") {
				t.Errorf("waiting calls are told %v", p.refusal)
			}
		})
	}
}

func TestReconcilingReplicas(t *testing.T) {
	two := func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) }
	for name, c := range map[string]reconcileCase{
		"steady":        {pods: [][]change{{serving}}},
		"new":           {missing: true, want: "APPLY deployments, APPLY services"},
		"a new version": {deployment: ofAnOlderTemplate, want: "APPLY deployments"},
		"adopted":       {deployment: ofAnEarlierExecutor, want: "PATCH deployments"},
		"after a trial": {deployment: func(d *appsv1.Deployment) { d.Spec.MinReadySeconds = 1 }, want: "PATCH deployments"},
		"a leftover":    {leftover: true, deployment: ofAnEarlierExecutor},
		"dropped":       {dropped: true, want: "DELETE services, DELETE deployments"},
		"scaled down":   {deployment: two, pods: [][]change{{serving}, {retired}}, want: "PATCH pods/b, PATCH deployments"},
		"one stopped":   {pods: [][]change{{retired}}, want: "PATCH pods/a, DELETE pods/a"},
		"refused":       {deployment: ofAnOlderTemplate, refuse: "APPLY", want: "APPLY deployments, failed 1"},
	} {
		t.Run(name, func(t *testing.T) {
			o, r := newOffline(t), replicasOf(t, 1)
			owner := replicaOwner(r.load.Key)
			if c.leftover {
				o.replicas.replicas[owner] = &replicas{}
			} else if !c.dropped {
				o.replicas.replicas[owner] = r
			}
			if !c.missing {
				_ = o.cluster.services.informer.GetStore().Add(desiredService(r.load))
			}
			c.run(t, o, owner, desiredDeployment(owner, r.template, 1, true))
		})
	}
}

func TestNewsOfAServingPod(t *testing.T) {
	silent := func(p *trackedPod) { p.agent.stream, p.agent.failingSince = nil, time.Now().Add(-time.Minute) }
	ready := func(p *trackedPod) {
		p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	for name, c := range map[string]struct {
		pod   []change
		state podagent.State
		want  string
	}{
		"none":                   {},
		"an overtaken state":     {state: podagent.State{Serial: 1}},
		"a silent but ready pod": {pod: []change{silent, ready}},
		"an eviction":            {pod: []change{deleted}, want: "leaving a-1"},
		"a lost node":            {pod: []change{silent}, want: "exited a-1: its pod, or the node node, stopped answering"},
		"a killed container":     {pod: []change{killed}, want: `exited a-1: the container "env" ran out of memory`},
		"a restarted agent":      {state: podagent.State{Serial: 2}, want: "exited a-1: the agent of its pod was restarted"},
		"a process that has died": {
			state: podagent.State{Serial: 2, Exits: []podagent.Exit{{ID: "a-1", Cause: "code 3"}}}, want: "exited a-1: code 3",
		},
		"a second instance": {
			state: podagent.State{Serial: 2, Instances: []podagent.Instance{{ID: "a-1"}, {ID: "a-2"}}}, want: "started a-2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, pod := newOffline(t), readyPod("a", poolOf(t, 1, 0).template, append(c.pod, serving)...)
			o.add(t, pod)
			o.instances.update(pod, c.state)
			o.review(pod)
			o.review(pod)
			if got := strings.Join(o.reports, ", "); !strings.HasPrefix(got, c.want) || len(o.reports) != min(len(c.want), 1) {
				t.Errorf("got %q, want %q once", got, c.want)
			}
			// A pool's pod is deleted with its last instance, and not before.
			err := o.reconcile(t.Context(), podKey(pod))
			if err != nil || (o.writes != nil) != strings.HasPrefix(c.want, "exited") {
				t.Errorf("the writes are %q, %v", o.writes, err)
			}
		})
	}
}
