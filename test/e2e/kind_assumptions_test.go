package e2e

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/random"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
)

const strictLimits = `
apiVersion: v1
kind: LimitRange
metadata: {name: strict}
spec:
  limits:
    - type: Container
      min: {cpu: 50m, memory: 96Mi}
      max: {cpu: 400m, memory: 120Mi}
      maxLimitRequestRatio: {cpu: "4"}
`

func TestKindOurOwnContainersFitALimitRange(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.mustKubectl(t, "", "create", "namespace", c.namespace)
	c.mustKubectl(t, strictLimits, "apply", "-n", c.namespace, "-f", "-")
	for name, runtime := range map[string]string{"init": "{builtin: node}", "sidecar": "{image: fission/node-env}"} {
		c.createEnvironment(t, name, "poolsize: 1\nruntime: "+runtime+
			"\nresources: {requests: {cpu: 100m, memory: 100Mi}, limits: {cpu: 400m, memory: 120Mi}}")
		c.run(t, "fn", "create", name, "--env", name, "--code", saying(t, "fits"))
		c.wantAnswer(t, name, "fits")
	}
}

// metric reads a value without labels from a component.
func (c *cluster) metric(t *testing.T, component, name string) float64 {
	pod := c.componentPods(t, component)[0]
	text := c.mustKubectl(t, "", "get", "--raw",
		fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:%d/proxy/metrics", kube.Namespace, pod.Name, kube.MetricsPort))
	found := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("the %s has no metric %s", component, name)
	}
	value, _ := strconv.ParseFloat(found[1], 64)
	return value
}

func TestKindSecretsThatNoFunctionUsesTakeLittleMemory(t *testing.T) {
	c := kind.exclusive(t)
	client, count, size := c.kubernetes(t), longOr(5000, 100), longOr(20<<10, 1000<<10)
	c.createNodeEnvironment(t)
	restarted := func() (mebibytes float64) {
		c.awaitReady(t, kube.Executor, c.deleteComponent(t, kube.Executor))
		return c.metric(t, kube.Executor, "go_memstats_sys_bytes") / (1 << 20)
	}
	before := c.metric(t, kube.Executor, "go_memstats_sys_bytes") / (1 << 20)
	t.Cleanup(func() {
		c.mustKubectl(t, "", "delete", "--raw", "/api/v1/namespaces/"+c.namespace+"/secrets")
	})
	var group errgroup.Group
	group.SetLimit(8)
	for i := range count {
		group.Go(func() error {
			_, err := client.Secrets().Create(t.Context(), &corev1.Secret{
				ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: fmt.Sprint("s", i)},
				Data:       map[string][]byte{"value": bytes.Repeat([]byte("x"), size)},
			})
			return err
		})
	}
	must(t, group.Wait())
	after, held := restarted(), float64(count*size)/(1<<20)
	t.Logf("the executor took %.0f MiB, and takes %.0f beside %d Secrets of %.0f MiB", before, after, count, held)
	if after > before+held/2 {
		t.Error("it holds their values")
	}
	c.run(t, "fn", "create", "reads", "--env", "node", "--secret", "s7", "--code", writeFile(t, "fn.js",
		`const {size} = require('fs').statSync('/secrets/`+c.namespace+`/s7/value');
module.exports = () => ({status: 200, body: String(size)})`))
	c.wantAnswer(t, "reads", strconv.Itoa(size))
}

func TestKindAWatchTellsOfWhatWasDeletedWhileTheControllerWasDown(t *testing.T) {
	c := kind.exclusive(t)
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "audit", "--env", "node", "--code", writeFile(t, "audit.js",
		`module.exports = ({ request: { body, headers } }) => {
  console.log(headers['x-kubernetes-event-type'], body.metadata.name);
  return { status: 200 };
};`))
	c.mustKubectl(t, "", "create", "service", "clusterip", "goes", "--clusterip=None", "-n", c.namespace)
	c.run(t, "watch", "create", "services", "--function", "audit", "--type", "service")
	c.awaitOutput(t, "fn logs audit", "ADDED goes")

	gone := c.componentPods(t, kube.Controller)[0]
	c.mustKubectl(t, "", "scale", "deployment", kube.Controller, "--replicas=0", "-n", kube.Namespace)
	_, waitErr := c.kubectl(t, "", "wait", "--for=delete", "pod/"+gone.Name, "-n", kube.Namespace, "--timeout=3m")
	_, deleteErr := c.kubectl(t, "", "delete", "service", "goes", "-n", c.namespace)
	c.mustKubectl(t, "", "scale", "deployment", kube.Controller, "--replicas=1", "-n", kube.Namespace)
	c.awaitReady(t, kube.Controller, gone.Status.ContainerStatuses[0].ContainerID)
	must(t, errors.Join(waitErr, deleteErr))
	c.awaitOutput(t, "fn logs audit", "DELETED goes")
}

// partialArchive is what "docker save" writes with the containerd image store: its index names a platform
// that was never pulled.
func partialArchive(t *testing.T, image string) []byte {
	var plain, partial bytes.Buffer
	tag, tagErr := name.NewTag(image)
	content, err := random.Image(100, 1)
	must(t, errors.Join(tagErr, err))
	must(t, tarball.Write(tag, content, &plain))
	from, to := tar.NewReader(&plain), tar.NewWriter(&partial)
	for header, err := from.Next(); err == nil; header, err = from.Next() {
		must(t, to.WriteHeader(header))
		succeeds[int64](t)(io.Copy(to, from))
	}
	index, _ := json.Marshal(map[string]any{"schemaVersion": 2, "manifests": []any{map[string]any{
		"mediaType": "application/vnd.oci.image.manifest.v1+json", "size": 1, "digest": "sha256:" + strings.Repeat("a", 64),
		"platform": map[string]string{"os": "linux", "architecture": "s390x"},
	}}})
	layout := []byte(`{"imageLayoutVersion":"1.0.0"}`)
	for file, content := range map[string][]byte{"index.json": index, "oci-layout": layout} {
		must(t, to.WriteHeader(&tar.Header{Name: file, Mode: 0o644, Size: int64(len(content))}))
		succeeds[int](t)(to.Write(content))
	}
	must(t, to.Close())
	return partial.Bytes()
}

func TestKindNodesTakeAPartialArchiveAndDropUnusedServerImages(t *testing.T) {
	c := kind.exclusive(t)
	const image = "fission.local/fission-server:unused"
	// This engine holds that archive. It then refuses to go on, so that the cluster is not given the image to run.
	archive := writeFile(t, "image.tar", string(partialArchive(t, image)))
	realEngine, err := exec.LookPath("docker")
	must(t, err)
	engine := writeFile(t, "docker", fmt.Sprintf(`#!/bin/sh
case "$*" in
"image inspect"*%s) exit 0 ;;
save*) exec cat %s ;;
*"images import"*) %[3]s "$@" && echo imported >&2; exit 1 ;;
esac
exec %[3]s "$@"
`, image, archive, realEngine))
	must(t, os.Chmod(engine, 0o755))
	other := *c
	other.extraVariables = []string{"PATH=" + filepath.Dir(engine) + ":" + os.Getenv("PATH")}
	other.mustRefuse(t, "up --server-image "+image, "imported")

	images := func() string {
		return strings.Join(docker(t, "exec", c.controlPlane(t), "ctr", "-n", "k8s.io", "images", "list", "-q"), " ")
	}
	if !strings.Contains(images(), image) {
		t.Fatalf("the node has %s", images())
	}
	const programs = "/var/lib/fission-programs"
	docker(t, "exec", c.controlPlane(t), "mkdir", programs+"/unused")
	must(t, c.up())
	if left := docker(t, "exec", c.controlPlane(t), "ls", programs); len(left) == 0 || slices.Contains(left, "unused") {
		t.Errorf("the node has the programs %q", left)
	}
	if left := images(); strings.Contains(left, image) || !strings.Contains(left, "fission-server:") {
		t.Errorf("the node still has %s", left)
	}
}
