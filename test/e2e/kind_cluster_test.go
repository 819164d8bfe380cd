package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/pkg/server/api"
)

// recordedName is the name of the kind cluster that the home has begun to make, or "".
func (c *cluster) recordedName() string {
	var record struct{ Name string }
	text, _ := os.ReadFile(filepath.Join(c.home, "kind", "cluster.json"))
	_ = json.Unmarshal(text, &record)
	return record.Name
}

// containersOf lists a kind cluster's nodes, the control plane first.
func containersOf(tb testing.TB, name string, filters ...string) []string {
	tb.Helper()
	return docker(tb, append([]string{"ps", "--all", "--format={{.Names}}",
		"--filter=label=io.x-k8s.kind.cluster=" + name}, filters...)...)
}

func wantEmptyHome(t *testing.T, c *cluster) {
	t.Helper()
	if left, err := os.ReadDir(c.home); len(left) > 0 || err != nil {
		t.Errorf("the home still holds %v, %v", left, err)
	}
}

// The inotify limits are not a test's to lower, so package nodes covers them.
func TestKindUpNamesWhatStopsIt(t *testing.T) {
	t.Parallel()
	c := kind.unstarted(t)
	kindtest.Engine(t)
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	address := other.Listener.Addr().(*net.TCPAddr)

	c.mustRefuse(t, fmt.Sprint("up --driver kind --port ", address.Port), fmt.Sprint("port ", address.Port), "--port")
	wantEmptyHome(t, c)

	c.mustRefuse(t, fmt.Sprintf("up --driver kind --port 0 --node-image %s/absent", address),
		"cannot pull the node image", "--node-image")
	wantEmptyHome(t, c)

	up := c.command("up", "--driver", "kind", "--port", "0")
	up.Env = append(up.Env, "KIND_EXPERIMENTAL_PROVIDER=docker",
		"DOCKER_HOST=unix://"+filepath.Join(c.home, "stopped.sock"))
	said, err := up.CombinedOutput()
	if err == nil || !strings.Contains(string(said), "engine does not answer") ||
		!strings.Contains(string(said), "start docker") {
		t.Errorf("with the engine stopped: %v\n%s", err, said)
	}
	wantEmptyHome(t, c)
}

// One cluster goes through its whole life, since each takes long to make.
func TestKindClusterLife(t *testing.T) {
	c := kind.unstarted(t)
	kindtest.Engine(t)
	for _, stage := range []struct {
		name string
		run  func(*testing.T, *cluster)
	}{
		{"an interrupted up can be run again", interruptAndResumeUp},
		{"functions run on every node", serveFromEveryNode},
		{"every router has an update at once", updateOnEveryRouter},
		{"what cannot change is refused", refuseNewShape},
		{"draining a worker loses no request", drainAWorker},
		{"down and up", stopAndStartNodes},
		{"an abrupt stop", killAndStartNodes},
		{"deleting leaves nothing", deleteNodes},
	} {
		if !t.Run(stage.name, func(t *testing.T) { stage.run(t, c) }) {
			return
		}
	}
}

func interruptAndResumeUp(t *testing.T, c *cluster) {
	interrupt := func(signal syscall.Signal) (name string) {
		up := c.command("up", "--driver", "kind", "--port", "0")
		if err := up.Start(); err != nil {
			t.Fatal(err)
		}
		defer func() { _, _ = up.Process.Signal(signal), up.Wait() }()
		eventually(t, func() error {
			if name = c.recordedName(); name == "" || len(containersOf(t, name, "--filter=status=running")) == 0 {
				return fmt.Errorf("cluster %q has no node yet", name)
			}
			return nil
		})
		return name
	}
	if left := containersOf(t, interrupt(syscall.SIGINT)); len(left) > 0 {
		t.Errorf("Ctrl-C left %v", left)
	}
	wantEmptyHome(t, c)

	interrupt(syscall.SIGKILL)
	if err := c.up("--workers", "2", "--router-replicas", "2"); err != nil {
		t.Fatal(err)
	}
}

func sayingFile(tb testing.TB, text string) string {
	return writeFile(tb, "say.js",
		fmt.Sprintf("module.exports = async () => ({status: 200, body: %q + ' from ' + process.env.NODE_NAME});\n", text))
}

func serveFromEveryNode(t *testing.T, c *cluster) {
	nodes := containersOf(t, c.recordedName())
	if len(nodes) != 3 {
		t.Fatalf("the nodes are %v", nodes)
	}
	for i, node := range nodes {
		name := fmt.Sprint("on", i)
		ownNode := corev1.EnvVar{
			Name: "NODE_NAME", ValueFrom: &corev1.EnvVarSource{
				FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"},
			},
		}
		_, err := api.Of[*api.Environment](c.client(t)).Create(t.Context(), &api.Environment{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name},
			Spec: api.EnvironmentSpec{Poolsize: 1, Runtime: api.Runtime{
				Builtin:   api.Node,
				Container: &corev1.Container{Env: []corev1.EnvVar{ownNode}},
				PodSpec:   &corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelHostname: node}},
			}},
		})
		if err != nil {
			t.Fatal(err)
		}
		c.run(t, "fn", "create", name, "--env", name, "--code", sayingFile(t, "hello"))
	}
	wantEveryNodeToAnswer(t, c)

	routers, _, err := c.kubernetes(t).Pods().List(t.Context(), kube.Namespace, metav1.ListOptions{
		LabelSelector: kube.ComponentLabel + "=" + kube.Router,
	})
	if err != nil || len(routers) != 2 || routers[0].Spec.NodeName == routers[1].Spec.NodeName {
		t.Errorf("want two routers on two nodes, have %d: %v", len(routers), err)
	}
}

func wantEveryNodeToAnswer(t *testing.T, c *cluster) {
	t.Helper()
	for i, node := range containersOf(t, c.recordedName()) {
		err := answersOver(&http.Transport{}, c.functionURL(fmt.Sprint("on", i)), http.StatusOK, "from "+node)
		if err != nil {
			t.Error(err)
		}
	}
}

func updateOnEveryRouter(t *testing.T, c *cluster) {
	for round := range 3 {
		text := fmt.Sprint("round ", round)
		c.run(t, "fn", "update", "on1", "--code", sayingFile(t, text))
		for range 10 {
			if err := answersOver(&http.Transport{}, c.functionURL("on1"), http.StatusOK, text); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func refuseNewShape(t *testing.T, c *cluster) {
	c.mustRefuse(t, "up --workers 1", "made with --workers 2", "fission dump")
	c.mustRefuse(t, "up --server-image fission.invalid/UPPER", "cannot pull it")
	wantEveryNodeToAnswer(t, c)
}

// upAgain expects the same URL and the same functions.
func upAgain(t *testing.T, c *cluster) {
	t.Helper()
	c.mustRefuse(t, "fn list", "not running", "fission up")
	before := c.routerURL
	if err := c.up(); err != nil || c.routerURL != before {
		t.Fatalf("the router moved from %s to %s: %v", before, c.routerURL, err)
	}
	wantEveryNodeToAnswer(t, c)
	c.run(t, "fn", "update", "on0", "--code", sayingFile(t, t.Name()))
}

func stopAndStartNodes(t *testing.T, c *cluster) {
	c.createSleeper(t, "--env", "on0")
	c.downDuringALongCall(t, c.postToSleeper)
	if running := containersOf(t, c.recordedName(), "--filter=status=running"); len(running) > 0 {
		t.Errorf("down left %v running", running)
	}
	otherProgram, err := net.Listen("tcp", strings.TrimPrefix(c.routerURL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	c.mustRefuse(t, "up", "already in use", "stop that first")
	otherProgram.Close()
	upAgain(t, c)
}

func killAndStartNodes(t *testing.T, c *cluster) {
	nodes := containersOf(t, c.recordedName())
	docker(t, append([]string{"kill"}, nodes...)...)
	// Started first, the last node takes the address that the control plane had.
	docker(t, "start", nodes[2])
	upAgain(t, c)
}

func deleteNodes(t *testing.T, c *cluster) {
	name := c.recordedName()
	c.cutALongCallShort(t, "--delete", "--yes")
	if left := containersOf(t, name); len(left) > 0 {
		t.Errorf("these remain: %v", left)
	}
	wantEmptyHome(t, c)
}
