package install

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

func clientOf(t *testing.T, cluster http.Handler) *kube.Client {
	server := httptest.NewServer(cluster)
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{current-context: c, contexts: [{name: c, context: {cluster: c}}],
 clusters: [{name: c, cluster: {server: %q}}]}`, server.URL)
	if err := os.WriteFile(kubeconfig, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := kube.Load(kubeconfig, "")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// oldCluster has a pod of the first protocol for each component, which outlasts its Deployment's update by two looks.
type oldCluster struct {
	executorReady corev1.ConditionStatus

	mu      sync.Mutex
	pods    []string
	leaving []string
	events  []string
	looks   int
}

func (c *oldCluster) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	if r.Method == http.MethodPatch {
		c.leaving = append(c.leaving, path.Base(r.URL.Path))
		c.events = append(c.events, fmt.Sprint(path.Base(r.URL.Path), " beside ", c.pods))
		c.looks = 0
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
		return
	}
	list := corev1.PodList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "PodList"}}
	for _, component := range c.pods {
		var pod corev1.Pod
		pod.Labels = map[string]string{kube.ComponentLabel: component}
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: c.executorReady}}
		list.Items = append(list.Items, pod)
	}
	_ = json.NewEncoder(w).Encode(list)
	c.looks++
	if c.looks == 2 {
		c.pods = slices.DeleteFunc(c.pods, func(name string) bool { return slices.Contains(c.leaving, name) })
	}
}

func TestAnUpgradeReplacesTheRoutersWhileTheirExecutorRuns(t *testing.T) {
	const all = "[router executor controller]"
	for ready, want := range map[corev1.ConditionStatus]string{
		corev1.ConditionTrue: "router beside " + all +
			", executor beside [executor controller], controller beside [controller]",
		// New routers would never become ready, so an upgrade that is to mend the executor does not wait for them.
		corev1.ConditionFalse: "router beside " + all + ", executor beside " + all + ", controller beside " + all,
	} {
		cluster := &oldCluster{executorReady: ready, pods: []string{kube.Router, kube.Executor, kube.Controller}}
		client := clientOf(t, cluster)
		objects, err := render(Options{}, "")
		if err == nil {
			err = applyComponents(t.Context(), client, objects)
		}
		if got := strings.Join(cluster.events, ", "); err != nil || got != want {
			t.Errorf("with the executor's readiness %s: %s: %v", ready, got, err)
		}
	}
}
