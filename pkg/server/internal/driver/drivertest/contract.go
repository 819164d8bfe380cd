// Package drivertest is the contract that every driver.Driver keeps. Its functions run on Node.
package drivertest

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// Backend is a driver under test.
type Backend struct {
	// Driver has not been started. It is given the test's context.
	Driver driver.Driver
	// Namespace exists, and holds nothing.
	Namespace string
	// Dial reaches an instance whose address is not a Unix socket.
	Dial func(ctx context.Context, instance driver.Instance) (net.Conn, error)
	// RolloutTime is how long after a new replica has started the backend may remove an old one by itself.
	RolloutTime time.Duration
}

// Open makes a backend for one test, and arranges to remove what the test leaves in it.
type Open func(t *testing.T, logs driver.Logs) Backend

// Run checks the whole contract, one subtest after another.
func Run(t *testing.T, open Open) {
	for _, test := range []struct {
		name string
		run  func(*rig)
	}{
		{"PoolsKeepTheirSize", poolsKeepTheirSize},
		{"InstancesGetTheirOwnSettings", instancesGetTheirOwnSettings},
		{"BurstsOutgrowThePool", burstsOutgrowThePool},
		{"ChangedEnvironmentsKeepLoadedInstances", changedEnvironmentsKeepLoadedInstances},
		{"BrokenCodeFailsWithItsCause", brokenCodeFailsWithItsCause},
		{"ExitsAreExplained", exitsAreExplained},
		{"DeletedPodsDrainFirst", deletedPodsDrainFirst},
		{"ReplicasFollowTheirCount", replicasFollowTheirCount},
		{"ReplicasAreReplaced", replicasAreReplaced},
		{"OldReplicasRunUntilStopped", oldReplicasRunUntilStopped},
		{"OldReplicasOutlastACandidate", oldReplicasOutlastACandidate},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(newRig(t, open)) })
	}
}

func poolsKeepTheirSize(r *rig) {
	r.KeepPool(r.environment, 2)
	r.awaitPods(api.RoleGeneric, 2)
	instance := r.specialize(r.newLoad("hello", "v1", api.PoolManager))
	r.awaitPods(api.RoleGeneric, 2)
	pod := r.awaitPods(api.RoleSpecialized, 1)[0]
	if pod.Name != instance.Pod || pod.Instance != instance.ID || pod.Function != "hello" || pod.Environment != "node" {
		r.t.Errorf("the pod %+v does not describe the instance %+v", pod, instance)
	}
	r.DropPool(r.key("node"))
	r.awaitPods(api.RoleGeneric, 0)
	r.wantAnswer(instance, "/", "v1")
	r.stop(instance)
	r.awaitPods(api.RoleSpecialized, 0)
}

func instancesGetTheirOwnSettings(r *rig) {
	r.KeepPool(r.environment, 2)
	instances := map[string]driver.Instance{}
	for _, name := range []string{"a", "b"} {
		load := r.newLoad(name, "v1", api.PoolManager)
		load.Function.Spec.Env = []api.EnvVar{{Name: "MODE", Value: name}}
		load.Secrets = []*corev1.Secret{{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.backend.Namespace, Name: "db"},
			Data:       map[string][]byte{"password": []byte("of-" + name)},
		}}
		instances[name] = r.specialize(load)
	}
	for name, instance := range instances {
		r.wantAnswer(instance, "/secret?file=/"+r.backend.Namespace+"/db/password", "v1 "+name+" of-"+name)
		r.wantAnswer(instance, "/"+name, "v1 "+name)
		line := r.awaitLine("called /" + name)
		if line.Namespace != r.backend.Namespace || line.Function != name ||
			line.Instance != instance.ID || line.Pod != instance.Pod {
			r.t.Errorf("the line %+v is not labelled as coming from %+v", line, instance)
		}
	}
}

func burstsOutgrowThePool(r *rig) {
	r.KeepPool(r.environment, 1)
	var loads []*driver.Load
	var burst sync.WaitGroup
	for n := range 3 {
		load := r.newLoad("f"+strconv.Itoa(n), "v"+strconv.Itoa(n), api.PoolManager)
		loads = append(loads, load)
		burst.Go(func() {
			if err := r.trySpecialize(load); err != nil {
				r.t.Error(err)
			}
		})
	}
	burst.Wait()
	for n, load := range loads {
		r.wantAnswer(r.awaitLive(load, 1)[0], "/", "v"+strconv.Itoa(n))
	}
	r.awaitPods(api.RoleGeneric, 1)
}

func changedEnvironmentsKeepLoadedInstances(r *rig) {
	r.KeepPool(r.environment, 1)
	before := r.specialize(r.newLoad("hello", "v1", api.PoolManager))
	r.environment = r.environment.DeepCopy()
	r.environment.Spec.Runtime.Container = &corev1.Container{Env: []corev1.EnvVar{{Name: "MODE", Value: "changed"}}}
	r.KeepPool(r.environment, 1)
	r.wantAnswer(r.specialize(r.newLoad("hello", "v2", api.PoolManager)), "/", "v2 changed")
	r.wantAnswer(before, "/", "v1")
}

func brokenCodeFailsWithItsCause(r *rig) {
	broken := api.Archive{Literal: []byte("\nlet = = 1"), Filename: "hello.js"}
	r.KeepPool(r.environment, 1)
	pooled, replica := r.newLoad("pooled", "v1", api.PoolManager), r.newLoad("replica", "v1", api.NewDeploy)
	pooled.Code, replica.Code = broken, broken
	err := r.trySpecialize(pooled)
	if err == nil {
		r.t.Fatal("code with a syntax error loaded")
	}
	r.wantText(err.Error(), "hello.js:2", "SyntaxError")
	r.wantAnswer(r.specialize(r.newLoad("pooled", "v2", api.PoolManager)), "/", "v2")

	r.KeepReplicas(driver.Replicas{Load: replica, Count: 1})
	r.wantText(r.awaitReport("failed "+replica.Version), "hello.js:2", "SyntaxError")
	fixed := r.newLoad("replica", "v2", api.NewDeploy)
	r.KeepReplicas(driver.Replicas{Load: fixed, Count: 1})
	r.wantAnswer(r.awaitLive(fixed, 1)[0], "/", "v2")
}

func exitsAreExplained(r *rig) {
	r.KeepPool(r.environment, 1)
	load := r.newLoad("hello", "v1", api.PoolManager)
	instance := r.specialize(load)
	_, _ = r.get(instance, "/exit")
	r.wantText(r.awaitReport("exited "+instance.ID), "code 3", "called /exit")
	r.awaitPods(api.RoleSpecialized, 0)
	r.wantAnswer(r.specialize(load), "/", "v1")
}

func deletedPodsDrainFirst(r *rig) {
	r.KeepPool(r.environment, 1)
	instance := r.specialize(r.newLoad("hello", "v1", api.PoolManager))
	generic := r.awaitPods(api.RoleGeneric, 1)[0]
	for _, name := range []string{generic.Name, instance.Pod} {
		if err := r.DeletePod(r.t.Context(), r.backend.Namespace, name); err != nil {
			r.t.Fatal(err)
		}
	}
	r.awaitReport("leaving " + instance.ID)
	r.await("another generic pod", func() bool {
		pods := r.pods(api.RoleGeneric)
		return len(pods) == 1 && pods[0].Name != generic.Name
	})
	r.wantAnswer(instance, "/", "v1")
	r.stop(instance)
	r.awaitPods(api.RoleSpecialized, 0)
	if r.DeletePod(r.t.Context(), r.backend.Namespace, "no-such-pod") == nil {
		r.t.Error("a pod that does not exist was deleted")
	}
}

func replicasFollowTheirCount(r *rig) {
	load := r.newLoad("hello", "v1", api.NewDeploy)
	shed := func(instance driver.Instance, count int) {
		r.KeepReplicas(driver.Replicas{Load: load, Count: count, Shed: []string{instance.ID}})
		r.stop(instance)
		r.awaitPods(api.RoleSpecialized, count)
	}
	r.KeepReplicas(driver.Replicas{Load: load, Count: 2})
	instances := r.awaitLive(load, 2)
	if instances[0].Executor != api.NewDeploy || instances[0].Function != load.Key {
		r.t.Errorf("%+v is not a newdeploy instance of %s", instances[0], load.Key)
	}
	shed(instances[0], 1)
	if left := r.live(load); !slices.Equal(left, instances[1:]) {
		r.t.Errorf("after shedding the first of %+v, there are %+v", instances, left)
	}
	r.wantAnswer(instances[1], "/", "v1")
	shed(instances[1], 0)
	r.KeepReplicas(driver.Replicas{Load: load, Count: 1})
	last := r.awaitLive(load, 1)[0]
	r.wantAnswer(last, "/", "v1")
	r.stop(last)
	r.DropReplicas(load.Key)
	r.await("the replicas to go", func() bool {
		// One may have been started in the moment between those two calls.
		for _, late := range r.live(load) {
			r.stop(late)
		}
		return len(r.pods(api.RoleSpecialized)) == 0
	})
}

func replicasAreReplaced(r *rig) {
	load := r.newLoad("hello", "v1", api.NewDeploy)
	r.KeepReplicas(driver.Replicas{Load: load, Count: 1})
	crashed := r.awaitLive(load, 1)[0]
	_, _ = r.get(crashed, "/exit")
	r.wantText(r.awaitReport("exited "+crashed.ID), "code 3")
	r.stop(r.awaitLive(load, 1)[0])
	r.wantAnswer(r.awaitLive(load, 1)[0], "/", "v1")
}

func oldReplicasRunUntilStopped(r *rig) {
	first, second := r.newLoad("hello", "v1", api.NewDeploy), r.newLoad("hello", "v2", api.NewDeploy)
	r.KeepReplicas(driver.Replicas{Load: first, Count: 1})
	old := r.awaitLive(first, 1)[0]
	r.KeepReplicas(driver.Replicas{Load: second, Count: 1})
	latest := r.awaitLive(second, 1)[0]
	r.wantAnswer(latest, "/", "v2")
	r.wantAnswer(old, "/", "v1")
	r.stop(old)
	if pod := r.awaitPods(api.RoleSpecialized, 1)[0]; pod.Instance != latest.ID {
		r.t.Errorf("%+v is left, and not %+v", pod, latest)
	}
}

func oldReplicasOutlastACandidate(r *rig) {
	first, second := r.newLoad("hello", "v1", api.NewDeploy), r.newLoad("hello", "v2", api.NewDeploy)
	r.KeepReplicas(driver.Replicas{Load: first, Count: 1})
	old := r.awaitLive(first, 1)[0]
	r.KeepReplicas(driver.Replicas{Load: second, Count: 1, Candidate: true})
	rejected := r.awaitLive(second, 1)[0]
	time.Sleep(r.backend.RolloutTime)
	if _, leaving := r.report("leaving " + old.ID); leaving {
		r.t.Fatal("the old replica was asked to leave during the trial")
	}
	r.KeepReplicas(driver.Replicas{Load: first, Count: 1})
	r.stop(rejected)
	if pod := r.awaitPods(api.RoleSpecialized, 1)[0]; pod.Instance != old.ID {
		r.t.Errorf("%+v is left, and not %+v", pod, old)
	}
}
