package process

import (
	"cmp"
	"context"
	"os"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/driver"
)

const (
	serverNamespace = "fission"
	serverName      = "server"
	backingOff      = "CrashLoopBackOff"
)

// Pods describes the server, its processes, and those that it is failing to start.
func (d *Driver) Pods() []api.Pod {
	pods := append(d.childPods(), api.Pod{
		Name: serverName, Namespace: serverNamespace, PID: os.Getpid(), Role: api.RoleControl,
		Component: serverName, State: api.PodRunning, Created: d.created,
	})
	for i, pod := range pods {
		pods[i].MemoryBytes = procgroup.Memory(pod.PID)
	}
	slices.SortFunc(pods, func(a, b api.Pod) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return pods
}

func (d *Driver) childPods() (pods []api.Pod) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for key, pool := range d.pools {
		pods = append(pods, d.genericPods(key, pool.agent)...)
	}
	for _, i := range d.instances {
		pods = append(pods, api.Pod{
			Name: i.Pod, Namespace: i.Function.Namespace, PID: i.process.PID, Role: api.RoleSpecialized,
			Environment: i.environment, Function: i.Function.Name, ExecutorType: i.Executor, Instance: i.ID,
			State: api.PodRunning, Created: i.process.Created, Restarts: i.restarts,
		})
	}
	for _, b := range d.builds {
		pods = append(pods, b.pod)
	}
	for key, set := range d.replicas {
		if set.waiting != nil {
			spec := &set.load.Function.Spec
			pods = append(pods, api.Pod{
				Name: key.Name + "-next", Namespace: key.Namespace, Role: api.RoleSpecialized,
				Environment: spec.Environment.Name, Function: key.Name, ExecutorType: spec.Executor(),
				State: api.PodFailing, Reason: backingOff, Message: set.cause, Created: set.failedAt, Restarts: set.failures,
			})
		}
	}
	return pods
}

func (d *Driver) genericPods(environment driver.Key, poolAgent *agent.Agent) (pods []api.Pod) {
	generic := api.Pod{Namespace: environment.Namespace, Role: api.RoleGeneric, Environment: environment.Name}
	for _, spare := range poolAgent.Spares() {
		pod := generic
		pod.Name, pod.PID, pod.Created, pod.State = spare.Name, spare.PID, spare.Created, api.PodStarting
		if spare.Ready() {
			pod.State = api.PodRunning
		}
		pods = append(pods, pod)
	}
	if _, err := poolAgent.Ready(); err != nil {
		pod := generic
		pod.Name, pod.Created = environment.Name+"-next", d.created
		pod.State, pod.Reason, pod.Message = api.PodFailing, backingOff, err.Error()
		pods = append(pods, pod)
	}
	return pods
}

// DeletePod ends a spare or a build at once, and leaves it to the executor to drain and stop an instance.
func (d *Driver) DeletePod(_ context.Context, namespace, name string) error {
	if namespace == serverNamespace && name == serverName {
		return apierrors.NewBadRequest("that is the embedded server itself; restart it with `fission down` and `fission up`")
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, i := range d.instances {
		if i.Function.Namespace == namespace && i.Pod == name {
			d.observer.Leaving(i.ID)
			return nil
		}
	}
	for key, pool := range d.pools {
		if key.Namespace == namespace && pool.agent.DiscardSpare(name) {
			return nil
		}
	}
	for _, b := range d.builds {
		if b.pod.Namespace == namespace && b.pod.Name == name {
			b.stop()
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: "pods"}, name)
}
