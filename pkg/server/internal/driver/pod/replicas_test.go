package pod

import (
	"strings"
	"testing"
	"time"
)

func replicasOf(t *testing.T, count int) *replicas {
	load := replicaLoad(t)
	return &replicas{load: load, count: count, template: templates{}.replica(load)}
}

func TestTheNextStepOfAnEmptyReplica(t *testing.T) {
	used := func(p *trackedPod) { p.used = true }
	mayGrow := func(p *trackedPod) { p.cluster.MayGrow = true }
	loadedImage := func(p *trackedPod) { p.state.SentVersions = map[string]string{"uid": ""} }
	for name, c := range map[string]struct {
		pod            []change
		after, backoff time.Duration
		want           string
	}{
		"ready":                  {want: "load"},
		"ready, in a backoff":    {backoff: 3 * time.Second, want: "wait 3s"},
		"starting":               {pod: []change{starting}, want: "wait 2m0s"},
		"starting for too long":  {pod: []change{starting}, after: time.Hour, want: "fail the pod a did not start"},
		"a bad image":            {pod: []change{badImage}, want: "fail ErrImagePull"},
		"no room for a moment":   {pod: []change{unschedulable}, want: "wait 8s"},
		"no room for long":       {pod: []change{unschedulable}, after: time.Minute, want: "fail Unschedulable"},
		"a node may come":        {pod: []change{unschedulable, mayGrow}, after: time.Minute, want: "wait 1m0s"},
		"none has come":          {pod: []change{unschedulable, mayGrow}, after: time.Hour, want: "fail the pod a did not"},
		"killed while serving":   {pod: []change{used, killed}, want: "retire"},
		"an image has been sent": {pod: []change{loadedImage}, want: "retire"},
		"the same, in a backoff": {pod: []change{loadedImage}, backoff: time.Second, want: "wait 1s"},
	} {
		r := replicasOf(t, 1)
		pod := readyPod("a", r.template, c.pod...)
		now := pod.CreationTimestamp.Add(c.after)
		r.backoff.RetryAt = now.Add(c.backoff)
		var got string
		switch next := r.nextStep(pod, now); {
		case next.load:
			got = "load"
		case next.retire:
			got = "retire"
		case next.fail != nil:
			got = "fail " + next.fail.Error()
		default:
			got = "wait " + next.waitUntil.Sub(now).String()
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestARolloutKeepsOldPodsWhileTheyServe(t *testing.T) {
	for name, c := range map[string]struct {
		old     []change
		failure string
		want    bool
	}{
		"the new version is starting":    {old: []change{outdated}, want: true},
		"it fails, and the old serves":   {old: []change{outdated, serving}, failure: "SyntaxError", want: true},
		"it fails, and the old has gone": {old: []change{outdated}, failure: "exceeded quota"},
	} {
		r := replicasOf(t, 1)
		r.reported = c.failure
		deployment := desiredDeployment(replicaOwner(r.load.Key), r.template, 1, true)
		if got := r.planRollout(podsOf(r.template, [][]change{c.old, {}}), deployment).keepOld; got != c.want {
			t.Errorf("%s: keepOld is %v", name, got)
		}
	}
}

func TestAnAutoscalerDecidesEveryCountButZero(t *testing.T) {
	for _, c := range []struct{ asked, existing, want int }{{1, 7, 7}, {1, 0, 2}, {0, 7, 0}} {
		r := replicasOf(t, c.asked)
		r.load.Autoscaled, r.load.Function.Spec.InvokeStrategy.ExecutionStrategy.MinScale = true, 2
		deployment := desiredDeployment(replicaOwner(r.load.Key), r.template, c.existing, true)
		if got := r.planRollout(nil, deployment).count; got != c.want {
			t.Errorf("%+v: the count is %d", c, got)
		}
	}
}
