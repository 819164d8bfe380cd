package drivertest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

const timeout = 3 * time.Minute

// program answers with its version, a variable and a secret, and obeys a few paths.
const program = `
const fs = require('node:fs');
module.exports = async ({ request }) => {
	console.log('called', request.path);
	if (request.path === '/exit') process.exit(3);
	const secret = request.path === '/secret' ? fs.readFileSync(process.env.FISSION_SECRETS_DIR + request.query.file) : '';
	return { status: 200, body: [%q, process.env.MODE, secret].join(' ').trim() };
};`

// rig is a started driver, with a record of what it has reported.
type rig struct {
	driver.Driver
	*recorder
	t           *testing.T
	backend     Backend
	environment *api.Environment
}

func newRig(t *testing.T, open Open) *rig {
	r := &rig{t: t, recorder: newRecorder(t)}
	r.backend = open(t, r.addLines)
	r.Driver = r.backend.Driver
	r.environment = &api.Environment{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.backend.Namespace, Name: "node", UID: "uid-of-node"},
		Spec:       api.EnvironmentSpec{Version: 3, Runtime: api.Runtime{Builtin: api.Node}},
	}
	if _, err := r.Start(t.Context(), r.recorder); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) key(name string) driver.Key {
	return driver.Key{Namespace: r.backend.Namespace, Name: name}
}

func (r *rig) newLoad(name, version string, executor api.ExecutorType) *driver.Load {
	function := &api.Function{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.backend.Namespace, Name: name, UID: types.UID("uid-of-" + name)},
	}
	function.Spec.Environment.Name = r.environment.Name
	function.Spec.InvokeStrategy.ExecutionStrategy.ExecutorType = executor
	api.Default(function)
	return &driver.Load{
		Key: r.key(name), Version: name + "-" + version, Function: function, Environment: r.environment,
		Code: api.Archive{Literal: fmt.Appendf(nil, program, version), Filename: "hello.js"}, RequestsPerInstance: 10,
	}
}

func (r *rig) trySpecialize(load *driver.Load) error {
	ctx, cancel := context.WithTimeout(r.t.Context(), timeout)
	defer cancel()
	return r.Specialize(ctx, load)
}

func (r *rig) specialize(load *driver.Load) driver.Instance {
	r.t.Helper()
	if err := r.trySpecialize(load); err != nil {
		r.t.Fatal(err)
	}
	instances := r.live(load)
	if len(instances) == 0 {
		r.t.Fatal("Specialize returned before it reported the instance")
	}
	return instances[len(instances)-1]
}

// stop does as the executor would, which forgets an instance first.
func (r *rig) stop(instance driver.Instance) {
	r.forget(instance.ID)
	r.Stop(instance.ID)
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s; the pods are %+v", what, r.Pods())
		}
	}
}

func (r *rig) awaitLive(load *driver.Load, count int) []driver.Instance {
	r.t.Helper()
	r.await(fmt.Sprintf("%d instances of %s", count, load.Version), func() bool { return len(r.live(load)) == count })
	return r.live(load)
}

func (r *rig) pods(role api.PodRole) []api.Pod {
	return slices.DeleteFunc(r.Pods(), func(pod api.Pod) bool {
		return pod.Namespace != r.backend.Namespace || pod.Role != role
	})
}

func (r *rig) awaitPods(role api.PodRole, count int) []api.Pod {
	r.t.Helper()
	var pods []api.Pod
	r.await(fmt.Sprintf("%d running %s pods", count, role), func() bool {
		pods = r.pods(role)
		return len(pods) == count && !slices.ContainsFunc(pods, func(pod api.Pod) bool { return pod.State != api.PodRunning })
	})
	return pods
}

func (r *rig) get(instance driver.Instance, path string) (string, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://instance"+path, nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Fission-Function-Uid", "uid-of-"+instance.Function.Name)
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		if filepath.IsAbs(instance.Address) {
			return new(net.Dialer).DialContext(ctx, "unix", instance.Address)
		}
		return r.backend.Dial(ctx, instance)
	}
	response, err := (&http.Transport{DisableKeepAlives: true, DialContext: dial}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (r *rig) wantAnswer(instance driver.Instance, path, want string) {
	r.t.Helper()
	if got, err := r.get(instance, path); got != want || err != nil {
		r.t.Errorf("%s answered %s with %q, %v; want %q", instance.Pod, path, got, err, want)
	}
}

func (r *rig) wantText(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
