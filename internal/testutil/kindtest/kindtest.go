// Package kindtest gives tests a real Kubernetes cluster on which nothing of ours runs.
package kindtest

import (
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	"sigs.k8s.io/yaml"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/manifests"
	"fission.local/fission/pkg/server/api"
)

// Engine calls prereq.Missing unless Docker answers. With -short, it skips the test.
func Engine(tb testing.TB) {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short leaves out kind")
	}
	if err := exec.Command("docker", "version").Run(); err != nil {
		prereq.Missing(tb, "Docker does not answer: "+err.Error())
	}
}

// Kubeconfig returns the path of the kubeconfig of a cluster as plain kind makes it, which
// lasts until the test ends. FISSION_TEST_KUBECONFIG names one to use instead.
func Kubeconfig(tb testing.TB) string { return WithWorkers(tb, 0) }

// WithWorkers is Kubeconfig for a cluster with more nodes. The first then takes no ordinary pods.
func WithWorkers(tb testing.TB, count int) string {
	tb.Helper()
	if path := os.Getenv("FISSION_TEST_KUBECONFIG"); path != "" {
		return path
	}
	Engine(tb)
	name, path := "fission-test-"+strings.ToLower(rand.Text()[:8]), filepath.Join(tb.TempDir(), "kubeconfig")
	provider := cluster.NewProvider(cluster.ProviderWithDocker())
	tb.Cleanup(func() {
		if err := provider.Delete(name, path); err != nil {
			tb.Error(err)
		}
	})
	nodes := append([]v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole}},
		slices.Repeat([]v1alpha4.Node{{Role: v1alpha4.WorkerRole}}, count)...)
	err := provider.Create(name, cluster.CreateWithKubeconfigPath(path),
		cluster.CreateWithV1Alpha4Config(&v1alpha4.Cluster{Nodes: nodes}),
		cluster.CreateWithNodeImage(os.Getenv("FISSION_NODE_IMAGE")))
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// WithCRDs returns a client of such a cluster, once it serves our kinds.
func WithCRDs(tb testing.TB) *kube.Client {
	tb.Helper()
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	client, err := kube.Load(Kubeconfig(tb), "")
	must(err)
	files, err := fs.Glob(manifests.Files, "crds/*.yaml")
	must(err)
	crds := kube.For[*unstructured.Unstructured](client, schema.GroupVersionResource{
		Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions",
	})
	for _, file := range files {
		text, err := manifests.Files.ReadFile(file)
		must(err)
		crd := &unstructured.Unstructured{}
		must(yaml.Unmarshal(text, crd))
		crd.SetLabels(map[string]string{kube.InstalledLabel: kube.FieldManager})
		_, err = crds.Apply(tb.Context(), crd)
		must(err)
	}
	for _, kind := range api.Kinds() {
		must(wait.PollUntilContextTimeout(tb.Context(), 200*time.Millisecond, time.Minute, true,
			func(ctx context.Context) (bool, error) {
				_, _, err := kube.For[*unstructured.Unstructured](client, kind.Resource()).List(ctx, "",
					metav1.ListOptions{Limit: 1})
				return err == nil, nil
			}))
	}
	return client
}
