package ingress

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/storetest"
)

// fakeCluster holds the Ingress "shop", takes any write, and sends secretEvents to whoever watches Secrets.
func fakeCluster(t *testing.T, secretEvents <-chan string) *kube.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Get("watch") != "true" {
			items := ""
			if path.Base(r.URL.Path) == "ingresses" {
				items = `{"metadata": {"namespace": "fission", "name": "shop", "labels": {"` + routeLabel + `": "shop"}}}`
			}
			fmt.Fprintf(w, `{"metadata": {"resourceVersion": "1"}, "items": [%s]}`, items)
			return
		}
		if path.Base(r.URL.Path) == "secrets" {
			select {
			case event := <-secretEvents:
				fmt.Fprintln(w, event)
			case <-r.Context().Done():
			}
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	}))
	t.Cleanup(server.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	text := fmt.Sprintf(`{clusters: [{name: c, cluster: {server: %q}}], contexts: [{name: c, context: {cluster: c}}]}`,
		server.URL)
	if err := os.WriteFile(kubeconfig, []byte("---\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	client, err := kube.Load(kubeconfig, "c")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestACertificateIsFoundThoughTheStoreHidesIt(t *testing.T) {
	secretEvents := make(chan string, 1)
	client := fakeCluster(t, secretEvents)
	s, cache := storetest.New(t)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = Run(t.Context(), client, s, cache) })

	route := &api.HTTPTrigger{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "shop"}, Spec: api.HTTPTriggerSpec{
		RelativeURL: "/shop", FunctionReference: api.FunctionReference{Name: "shop"}, CreateIngress: true,
		IngressConfig: api.IngressConfig{TLS: "certificate"},
	}}
	if _, err := s.Create(t.Context(), route); err != nil {
		t.Fatal(err)
	}
	await := func(reason string) {
		t.Helper()
		for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if stored := store.Get[*api.HTTPTrigger](cache, "default", "shop"); stored != nil {
				if has := meta.FindStatusCondition(stored.Status.Conditions, condition); has != nil && has.Reason == reason {
					return
				}
			}
		}
		t.Fatalf("the route's condition never became %s", reason)
	}
	await("SecretNotFound")
	secretEvents <- `{"type": "ADDED", "object": ` +
		`{"metadata": {"namespace": "fission", "name": "certificate", "resourceVersion": "2"}}}`
	await("Created")
}
