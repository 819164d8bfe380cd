package source

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

func TestAnImageKeepsThePullSecretsOfFissionsServiceAccount(t *testing.T) {
	mux := http.NewServeMux()
	for path, answer := range map[string]string{
		"serviceaccounts/fission-fetcher": `{"imagePullSecrets": [{"name": "own"}, {"name": "gone"}, {"name": "team"}]}`,
		"secrets/own":                     `{}`, "secrets/team": `{}`,
	} {
		mux.HandleFunc("/api/v1/namespaces/shop/"+path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, answer)
		})
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	err := os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "current-context": "c",
"clusters": [{"name": "c", "cluster": {"server": %q}}], "contexts": [{"name": "c", "context": {"cluster": "c"}}]}`,
		server.URL), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	client, err := kube.Load(kubeconfig, "")
	if err != nil {
		t.Fatal(err)
	}
	s := snapshot.New(snapshot.Fission)
	for _, namespace := range []string{"shop", "other"} {
		image := &api.OCIArchive{Image: "example.com/app", ImagePullSecrets: []corev1.LocalObjectReference{{Name: "own"}}}
		s.Entries = append(s.Entries, snapshot.NewEntry(&api.Package{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "app"},
			Spec:       api.PackageSpec{Deployment: api.Archive{OCI: image}},
		}))
	}
	(&Cluster{Client: client}).AddPullSecrets(t.Context(), s)
	for i, want := range []string{"[{own} {team}]", "[{own}]"} {
		got := fmt.Sprint(s.Entries[i].Object.(*api.Package).Spec.Deployment.OCI.ImagePullSecrets)
		if got != want || len(s.Warnings) > 0 {
			t.Errorf("%s has the pull secrets %s, want %s; the warnings are %q", s.Entries[i].ID, got, want, s.Warnings)
		}
	}
}
