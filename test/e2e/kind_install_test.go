package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"k8s.io/client-go/tools/clientcmd"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// Both cases need a cluster with nothing of ours on it, and the first leaves it so.
func TestKindMadeWithoutUs(t *testing.T) {
	t.Parallel()
	kind.require(t)
	kubeconfig := kindtest.Kubeconfig(t)
	if t.Run("Install", func(t *testing.T) { installAndUninstall(t, kubeconfig) }) {
		t.Run("Dump", func(t *testing.T) { dumpFromARealAPIServer(t, kubeconfig) })
	}
}

// serveRegistry starts an image registry that this machine and the cluster's nodes reach by the same address,
// which is the machine's own on the node's network.
func serveRegistry(t *testing.T, c *cluster) (address string) {
	node := c.controlPlane(t)
	gateway := docker(t, "inspect", "--format={{.NetworkSettings.Networks.kind.Gateway}}", node)[0]
	listener, err := net.Listen("tcp", net.JoinHostPort(gateway, "0"))
	if err != nil {
		prereq.Missing(t, "the engine runs on another machine, so its nodes cannot reach a registry here: "+err.Error())
	}
	service := &http.Server{Handler: ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))}
	go func() { _ = service.Serve(listener) }()
	t.Cleanup(func() { service.Close() })
	address = listener.Addr().String()
	const allowHTTP = `mkdir -p "$1" && printf 'server = "%s"\n[host."%s"]\n' "$2" "$2" > "$1/hosts.toml"`
	for _, node := range append(c.workers(t), node) {
		docker(t, "exec", node, "sh", "-c", allowHTTP, "sh", "/etc/containerd/certs.d/"+address, "http://"+address)
	}
	return address
}

func installAndUninstall(t *testing.T, kubeconfig string) {
	c := kind.unstarted(t)
	c.kubeconfig = kubeconfig
	registry := serveRegistry(t, c)
	adoptKubeconfig(t, c)
	for _, stage := range []struct {
		name string
		run  func(t *testing.T, c *cluster, registry string)
	}{
		{"obstacles are named", refuseToInstall},
		{"stuck pods are named", reportStuckPods},
		{"functions work", installAndServe},
		{"an upgrade to a bad image changes nothing", refuseBadUpgrade},
		{"telemetry's credentials are in a Secret alone", keepTelemetrySecret},
		{"the user role is enough, and needed", limitUsers},
		{"uninstall keeps functions", uninstallAndReturn},
		{"uninstall --delete leaves nothing", uninstallForGood},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, c, registry) }) {
			return
		}
	}
}

// adoptKubeconfig makes the cluster's kubeconfig the program's, with a context "guest" for a user with no rights.
func adoptKubeconfig(t *testing.T, c *cluster) {
	config, err := clientcmd.LoadFromFile(c.kubeconfig)
	if err != nil {
		t.Fatal(err)
	}
	guest := config.Contexts[config.CurrentContext].DeepCopy()
	config.AuthInfos["guest"] = config.AuthInfos[guest.AuthInfo].DeepCopy()
	config.AuthInfos["guest"].Impersonate, guest.AuthInfo, config.Contexts["guest"] = "guest", "guest", guest
	if err := clientcmd.WriteToFile(*config, filepath.Join(c.home, "no-kubeconfig")); err != nil {
		t.Fatal(err)
	}
}

const foreignCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: functions.fission.io}
spec:
  group: fission.io
  scope: Namespaced
  names: {kind: Function, plural: functions}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

func refuseToInstall(t *testing.T, c *cluster, registry string) {
	install := "install --registry " + registry
	c.mustRefuse(t, "fn list", "fission install", "fission up")
	c.mustRefuse(t, "install", "--registry", "--server-image")
	c.mustRefuse(t, install+" --kube-context absent", "absent")
	c.mustRefuse(t, install+" --kube-context guest", "lacks rights",
		"customresourcedefinitions: create, get, patch", "--export")
	c.mustRefuse(t, install+" --storage-class absent", `no storage class "absent"`, "standard")

	c.mustKubectl(t, foreignCRD, "apply", "-f", "-")
	c.mustRefuse(t, install, "functions.fission.io", "fission dump", "fission restore")
	c.mustRefuse(t, "uninstall --delete --yes", "another installation")
	c.mustKubectl(t, foreignCRD, "delete", "-f", "-")
	if _, err := c.kubectl(t, "", "get", "namespace", kube.Namespace); err == nil {
		t.Error("a refused install made its namespace")
	}
}

func reportStuckPods(t *testing.T, c *cluster, registry string) {
	c.mustKubectl(t, "", "wait", "--for=condition=Ready", "nodes", "--all", "--timeout=3m")
	c.mustRefuse(t, "install --server-image "+registry+"/absent", "cannot pull "+registry+"/absent")

	c.mustKubectl(t, "", "taint", "nodes", "--all", "full=yes:NoSchedule")
	c.mustRefuse(t, "install --registry "+registry, "cannot be scheduled", "taint")
	c.mustKubectl(t, "", "taint", "nodes", "--all", "full-")
}

// routerAnswers calls the public port, which a plain kind cluster does not publish.
func routerAnswers(t *testing.T, c *cluster, path string, status int, body string) error {
	client := c.kubernetes(t)
	return answersOver(&http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return client.Dial(ctx, kube.Router, kube.RouterPort)
	}}, "http://router"+path, status, body)
}

const servedPage = `<a href="/link">link</a>`

func installAndServe(t *testing.T, c *cluster, _ string) {
	// The cluster remembers the registry from the attempt before.
	c.run(t, "install", "--router-replicas", "2", "--router-service-type", "NodePort")
	status := c.run(t, "status")
	if !strings.Contains(status, "kubernetes, running") || !strings.Contains(status, c.kubernetes(t).Context) {
		t.Errorf("status:\n%s", status)
	}
	// The comment makes the archive too large to be inlined, so that it lives on the volume.
	var code strings.Builder
	fmt.Fprintf(&code,
		"module.exports = async () => ({status: 200, headers: {'Content-Type': 'text/html'}, body: %q});\n// ",
		servedPage)
	for code.Len() < 1<<20 {
		code.WriteString(rand.Text())
	}
	c.run(t, "fn", "create", "page", "--code", writeFile(t, "page.js", code.String()), "--url", "/page")
	if answer := c.run(t, "fn", "test", "page"); strings.TrimSpace(answer) != servedPage {
		t.Errorf("fn test answered %q", answer)
	}
	if err := routerAnswers(t, c, "/page", http.StatusOK, servedPage); err != nil {
		t.Error(err)
	}
	if err := routerAnswers(t, c, "/fission-function/page", http.StatusNotFound, ""); err != nil {
		t.Error(err)
	}
	c.mustKubectl(t, "", "wait", "--for=create", "networkpolicy/fission-functions", "--timeout=3m")
	c.run(t, "fn", "create", "replica", "--code", saying(t, "in"), "--executortype", "newdeploy")
	c.awaitField(t, "networkpolicies", "functionName=replica", ".spec.ingress[*].ports[*].port", "8888")
	c.run(t, "fn", "delete", "replica")
	c.awaitField(t, "networkpolicies", "functionName=replica", ".metadata.name", "")
	// This warns of each running pod that the level would refuse.
	said := c.mustKubectl(t, "", "label", "--dry-run=server", "--overwrite", "namespace", kube.Namespace, "default",
		"pod-security.kubernetes.io/enforce=restricted")
	if strings.Contains(said, "Warning") {
		t.Error(said)
	}
	c.mustKubectl(t, c.run(t, "install", "--export", "--server-image", "any"), "apply", "--server-side",
		"--force-conflicts", "--dry-run=server", "-f", "-")
	c.mustRefuse(t, "install --ha --archives s3://bucket --nats nats://nats:4222", "two Linux nodes")
}

func refuseBadUpgrade(t *testing.T, c *cluster, registry string) {
	before := c.componentPods(t, kube.Controller)[0].UID
	c.mustRefuse(t, "install --server-image "+registry+"/absent", "cannot pull "+registry+"/absent", "left as it was")
	c.mustRefuse(t, "install --server-image "+server.StockImage(api.Node), "does not run", "left as it was")
	c.run(t, "fn", "test", "page")
	if c.componentPods(t, kube.Controller)[0].UID != before {
		t.Error("the controller was replaced")
	}
}

func limitUsers(t *testing.T, c *cluster, _ string) {
	c.mustRefuse(t, "fn list --kube-context guest", "forbidden", `Role "user"`)
	c.mustKubectl(t, "", "create", "rolebinding", "guest", "--namespace", kube.Namespace,
		"--role", "user", "--user", "guest")
	eventually(t, func() error {
		_, err := c.try("fn", "test", "page", "--kube-context", "guest")
		return err
	})
	c.run(t, "status", "--kube-context", "guest")
	said, _ := c.kubectl(t, "", "auth", "can-i", "list", "secrets", "--as", "system:serviceaccount:fission:router")
	if !strings.HasPrefix(said, "no") {
		t.Errorf("may a router read secrets? %s", said)
	}
}

func keepTelemetrySecret(t *testing.T, c *cluster, _ string) {
	holds := func(kinds string) bool {
		all := c.mustKubectl(t, "", "get", kinds, "-n", kube.Namespace, "-o", "yaml")
		return strings.Contains(all, "hunter2") || strings.Contains(all, "name: telemetry\n    namespace:")
	}
	install := c.command("install", "--otlp-endpoint", "http://collector.invalid:4318")
	install.Env = append(install.Env, "OTEL_EXPORTER_OTLP_HEADERS=api-key=hunter2")
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	wantText(t, c.run(t, "install"), "traces are exported to collector.invalid:4318")
	variables := c.mustKubectl(t, "", "get", "secret", "telemetry", "-n", kube.Namespace,
		"-o=go-template={{base64decode .data.variables}}")
	wantText(t, variables, "api-key=hunter2")
	if holds("configmaps,deployments") {
		t.Error("a ConfigMap or a Deployment has the credential")
	}
	if status := c.run(t, "install", "--otlp-endpoint", ""); strings.Contains(status, "exported") || holds("secrets") {
		t.Errorf("export is still on, or its Secret is still there:\n%s", status)
	}
}

func uninstallAndReturn(t *testing.T, c *cluster, _ string) {
	// Its idle pod may take an hour to end, which is longer than an uninstall waits.
	c.run(t, "fn", "create", "patient", "--code", saying(t, "in"), "--executortype", "newdeploy", "--minscale", "1",
		"--fntimeout", "3600")
	c.run(t, "fn", "test", "patient")
	c.run(t, "uninstall")
	for _, namespace := range []string{kube.Namespace, c.namespace} {
		left := c.mustKubectl(t, "", "get", "pods,deployments,networkpolicies,secrets", "-o", "name",
			"--namespace", namespace)
		if left != "" {
			t.Errorf("namespace %s still holds:\n%s", namespace, left)
		}
	}
	c.run(t, "install")
	if err := routerAnswers(t, c, "/page", http.StatusOK, servedPage); err != nil {
		t.Error(err)
	}
}

func uninstallForGood(t *testing.T, c *cluster, _ string) {
	c.mustRefuse(t, "uninstall --delete", "--yes")
	c.run(t, "uninstall", "--delete", "--yes")
	all := c.mustKubectl(t, "", "get", "crds,namespaces,clusterroles,clusterrolebindings", "-o", "name")
	if strings.Contains(all, "fission") {
		t.Errorf("something of ours remains:\n%s", all)
	}
}
