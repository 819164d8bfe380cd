package process

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// build is a running build, which stands where Kubernetes has a builder pod.
type build struct {
	pod  api.Pod
	stop func()
}

// ListBuild shows a build among the pods until done is called, with the PID last given to started.
// DeletePod calls stop.
func (d *Driver) ListBuild(running driver.Build, stop func()) (started func(pid int), done func()) {
	b := &build{stop: stop, pod: api.Pod{
		Name: running.Package.Name + "-build-" + rand.String(5), Namespace: running.Package.Namespace, Role: api.RoleBuilder,
		Environment: running.Environment.Name, State: api.PodStarting, Created: time.Now(),
	}}
	d.changeBuilds(func() { d.builds = append(d.builds, b) })
	started = func(pid int) {
		d.changeBuilds(func() { b.pod.PID, b.pod.State = pid, api.PodRunning })
	}
	return started, func() {
		d.changeBuilds(func() { d.builds = slices.DeleteFunc(d.builds, func(other *build) bool { return other == b }) })
	}
}

func (d *Driver) changeBuilds(change func()) {
	d.mu.Lock()
	change()
	observer := d.observer
	d.mu.Unlock()
	if observer != nil { // A build can begin before the driver is started.
		observer.PodsChanged()
	}
}
