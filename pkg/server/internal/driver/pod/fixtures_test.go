package pod

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/agent/podagent"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/driver/pod/podspec"
)

type change = func(*trackedPod)

// readyPod is a pod that a Deployment has made from a template, and whose agent waits for a function.
func readyPod(name string, template corev1.PodTemplateSpec, changes ...change) *trackedPod {
	template = *template.DeepCopy()
	object := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	object.Namespace, object.Name, object.UID, object.CreationTimestamp = "ns", name, types.UID(name), metav1.Now()
	object.Labels[deploymentLabel], object.Spec.NodeName, object.Status.PodIP = "deployment", "node", "127.0.0.1"
	object.Status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: object.Spec.Containers[0].Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}},
	}
	pod := &trackedPod{podObject: podObject{object}, instances: map[string]*instance{}, stopping: map[string]bool{}}
	pod.owner, _ = ownerOf(object)
	closed, cancel := context.WithCancel(context.Background())
	cancel() // So nothing is ever sent to the agent.
	pod.agent, pod.state = connection{stream: closed, dialled: true}, podagent.State{Serial: 1, Ready: true}
	for _, change := range changes {
		change(pod)
	}
	return pod
}

func extra(p *trackedPod)    { delete(p.Labels, deploymentLabel) }
func outdated(p *trackedPod) { p.Annotations[inputsAnnotation] = "older" }
func retired(p *trackedPod)  { p.retired = true }
func deleted(p *trackedPod)  { p.DeletionTimestamp = new(metav1.Now()) }
func loading(p *trackedPod)  { p.loading = []*driver.Load{{Key: driver.Key{Name: "other"}}} }

func starting(p *trackedPod) {
	p.agent.stream, p.state, p.Status.ContainerStatuses[0].State = nil, podagent.State{}, corev1.ContainerState{}
}

func serving(p *trackedPod) {
	held := podagent.Instance{ID: p.Name + "-1", Function: driver.Key{Namespace: "ns", Name: "fn"}, Version: "1"}
	p.instances[held.ID] = &instance{Instance: held, ended: make(chan struct{})}
	p.used, p.tenant, p.state.Instances = true, "ns", []podagent.Instance{held}
}

func badImage(p *trackedPod) {
	starting(p)
	p.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: "ErrImagePull"}
}

func unschedulable(p *trackedPod) {
	starting(p)
	p.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Reason: corev1.PodReasonUnschedulable, LastTransitionTime: p.CreationTimestamp},
	}
}

func killed(p *trackedPod) {
	ended := &corev1.ContainerStateTerminated{Reason: podspec.OOMKilled, ExitCode: 137}
	ended.FinishedAt.Time = time.Now().Add(time.Second)
	p.agent.stream, p.Status.ContainerStatuses[0].State = nil, corev1.ContainerState{Terminated: ended}
}

// podsOf makes a pod for each list of changes, named "a", "b" and so on.
func podsOf(template corev1.PodTemplateSpec, each [][]change) (pods []*trackedPod) {
	for i, changes := range each {
		pods = append(pods, readyPod(string(rune('a'+i)), template, changes...))
	}
	return pods
}

func replicaLoad(t *testing.T) *driver.Load {
	return &driver.Load{
		Key: driver.Key{Namespace: "ns", Name: "fn"}, Version: "1",
		Environment: environmentOf(t, `runtime: {builtin: node}`), Function: functionOf(t, api.NewDeploy, `{}`),
	}
}

// offline is a driver whose caches the test fills, and whose API server only records what is written.
type offline struct {
	*Driver
	// refuse is the method that the API server answers with 403.
	refuse string

	recording sync.Mutex
	writes    []string
	reports   []string
}

func newOffline(t *testing.T) *offline {
	o := &offline{}
	server := httptest.NewServer(o)
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	const text = `{current-context: c, contexts: [{name: c, context: {cluster: c}}],
clusters: [{name: c, cluster: {server: %q}}]}`
	if err := os.WriteFile(kubeconfig, fmt.Appendf([]byte("---\n"), text, server.URL), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := kube.Load(kubeconfig, "")
	if err != nil {
		t.Fatal(err)
	}
	o.Driver = New(Config{Client: client, Token: "token"})
	o.instances.ctx, o.instances.observer, o.connect = t.Context(), o, func(*trackedPod) {}
	t.Cleanup(o.queue.ShutDown)
	return o
}

func (o *offline) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, path, _ := strings.Cut(r.URL.Path, "/namespaces/ns/")
	if resource, _, _ := strings.Cut(path, "/"); resource != "pods" {
		path = resource
	}
	method := r.Method
	if r.Header.Get("Content-Type") == string(types.ApplyYAMLPatchType) {
		method = "APPLY"
	}
	if method != http.MethodGet {
		o.recording.Lock()
		defer o.recording.Unlock()
		o.writes = append(o.writes, method+" "+path)
	}
	w.Header().Set("Content-Type", "application/json")
	if method == o.refuse {
		w.WriteHeader(http.StatusForbidden)
	}
	_, _ = io.WriteString(w, "{}")
}

func (o *offline) add(t *testing.T, pods ...*trackedPod) {
	for _, pod := range pods {
		pod.ctx, pod.cancel = context.WithCancel(t.Context())
		pod.manager = o.managers[pod.owner.Kind]
		o.pods[pod.UID], o.podsOf[pod.owner] = pod, append(o.podsOf[pod.owner], pod)
		for id := range pod.instances {
			o.instances.podOf[id] = pod
		}
	}
}

func (o *offline) Started(i driver.Instance) { o.reports = append(o.reports, "started "+i.ID) }
func (o *offline) Leaving(id string)         { o.reports = append(o.reports, "leaving "+id) }
func (o *offline) Exited(id, cause string)   { o.reports = append(o.reports, "exited "+id+": "+cause) }
func (o *offline) Routers([]string)          {}
func (o *offline) PodsChanged()              {}
func (o *offline) Crowded(string)            {}

func (o *offline) Failed(_ driver.Key, version string, _ error) {
	o.reports = append(o.reports, "failed "+version)
}
