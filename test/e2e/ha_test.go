package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/internal/testutil/prereq"
)

func TestKindHighAvailability(t *testing.T) {
	kind.require(t)
	prereq.Programs(t, "weed")
	c := kind.unstarted(t)
	c.kubeconfig = kindtest.WithWorkers(t, 3)
	adoptKubeconfig(t, c)
	t.Setenv("KUBECONFIG", c.kubeconfig) // The home has no cluster of its own, so this is how c.client finds one.
	h := startStorageServers(t, c)
	t.Cleanup(func() {
		if t.Failed() {
			pods, _ := c.kubectl(t, "", "get", "pods", "-A", "-o", "wide")
			logs, _ := c.kubectl(t, "", "logs", "-n", kube.Namespace, "-l", kube.ComponentLabel, "--prefix", "--tail=40",
				"--ignore-errors", "--max-log-requests=20")
			t.Log(pods, logs)
		}
	})
	if !t.Run("an installation moves off its volume", h.moveOffVolume) {
		return
	}
	work := h.startWork(t)
	t.Run("a restart of every component fails no request", func(t *testing.T) {
		load := probe(t, h.routerURL(t)+"/steady")
		h.mustKubectl(t, "", "rollout", "restart", "deployments", "--namespace=fission")
		eventually(t, func() error {
			for _, component := range []string{kube.Controller, kube.Executor, kube.Router} {
				for _, pod := range h.componentPods(t, component) {
					if pod.Annotations["kubectl.kubernetes.io/restartedAt"] == "" {
						return fmt.Errorf("%s is still there", pod.Name)
					}
				}
			}
			return nil
		})
		h.awaitOutput(t, "fn test steady", "steady")
		load.finish(t)
	})
	orders := newOrders(t, c, longOr(1000/(len(h.nodes)+1), 20))
	orders.router.Store(new(h.routerURL(t)))
	t.Run("the leading controller is lost", func(t *testing.T) { h.loseLeader(t, orders) })
	for round := range longOr(len(h.nodes), 1) {
		// The shortened test takes the node that matters most.
		node := longOr(h.nodes[round], h.leaderNode(t, kube.Executor))
		if !t.Run("a node is lost", func(t *testing.T) { h.loseNode(t, node, round, orders) }) {
			return
		}
		if longOr(true, false) {
			h.bringBack(t, node)
		}
	}
	t.Run("nothing acknowledged is lost", func(t *testing.T) { work.finish(t, h) })
	t.Run("every run ends rightly", orders.finish)
	if longOr(true, false) {
		t.Run("uninstall --delete leaves nothing", func(t *testing.T) { uninstallForGood(t, c, "") })
	}
}

// ledger writes each request's body, or "tick", to the topic "seen". The comment keeps its archive from being inlined.
func ledger(t *testing.T) string {
	code := `module.exports = async ({ request }) => {
  const body = String(request.query.id || request.body.id || 'tick ' + Date.now());
  console.log('saw', body);
  const { ok } = await fetch(process.env.FISSION_TOPICS_URL + '/seen', {
    method: 'POST', headers: { 'X-Fission-Token': process.env.FISSION_TOPICS_TOKEN }, body });
  return { status: ok ? 200 : 500, body: 'noted' };
};
// `
	var padding strings.Builder
	for padding.Len() < 1<<19 {
		padding.WriteString(rand.Text())
	}
	return writeFile(t, "ledger.js", code+padding.String())
}

// ownNodeService leads from each node's port 30088 to the router on that node alone.
const ownNodeService = `
apiVersion: v1
kind: Service
metadata: {name: own-node, namespace: fission}
spec:
  type: NodePort
  externalTrafficPolicy: Local
  selector: {fission.io/component: router}
  ports: [{port: 8888, nodePort: 30088}]
`

// onControlPlane is an environment whose pods are never lost.
const onControlPlane = `
apiVersion: fission.io/v1
kind: Environment
metadata: {name: steady, namespace: default}
spec:
  version: 3
  poolsize: 0
  runtime:
    builtin: node
    podspec: {nodeSelector: {node-role.kubernetes.io/control-plane: ""}, tolerations: [{operator: Exists}]}
`

func (h haCluster) routerURL(t *testing.T) string {
	port := h.mustKubectl(t, "", "get", "service", "router", "-n", kube.Namespace, "-o=jsonpath={.spec.ports[0].nodePort}")
	return "http://" + net.JoinHostPort(h.addresses[h.controlPlane(t)], port)
}

func (h haCluster) moveOffVolume(t *testing.T) {
	h.run(t, "install", "--registry", serveRegistry(t, h.cluster), "--router-service-type", "NodePort")
	if findings, _ := h.try("doctor"); !strings.Contains(findings, "fission install --ha") {
		t.Errorf("doctor says:\n%s", findings)
	}
	h.mustKubectl(t, onControlPlane+"---"+ownNodeService, "apply", "-f", "-")
	h.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "2")
	h.run(t, "fn", "create", "ledger", "--env", "node", "--code", ledger(t), "--async-retry-max-attempts", "20")
	h.run(t, "route", "create", "--function", "ledger", "--url", "/later", "--method", "POST",
		"--invocation-mode", "async")
	h.run(t, "mqt", "create", "jobs", "--function", "ledger", "--topic", "jobs", "--maxretries", "20")
	for name, flags := range map[string][]string{"steady": {"steady", "1"}, "spread": {"node", "3"}} {
		h.run(t, "fn", "create", name, "--code", saying(t, name), "--url", "/"+name, "--method", "POST",
			"--executortype", "newdeploy", "--env", flags[0], "--minscale", flags[1], "--maxscale", flags[1])
	}
	h.run(t, "fn", "update", "ledger", "--state")
	h.run(t, "fn", "state", "set", "ledger", "--key", "old", "--value", "from the volume")
	h.run(t, "topic", "publish", "jobs", "--data", `{"id": "before"}`)
	h.awaitOutput(t, "fn logs ledger", "saw before")
	h.run(t, "fn", "test", "ledger", "--query", "id=delayed", "--header", "X-Fission-Invoke-Mode: async",
		"--header", "X-Fission-Delay: 1h")
	load := probe(t, h.routerURL(t)+"/steady")

	install := fmt.Sprintf("install --ha --archives s3://fission/test --s3-endpoint http://%s:8333 --s3-region us-east-1 "+
		"--s3-secret s3 --nats %s --nats-secret nats", h.addresses[h.controlPlane(t)], h.natsURLs(4222))
	h.mustKubectl(t, "", "create", "secret", "generic", "s3", "-n", kube.Namespace,
		"--from-literal=AWS_ACCESS_KEY_ID=tester", "--from-literal=AWS_SECRET_ACCESS_KEY=secret")
	h.mustRefuse(t, install, `"nats" not found`, "left as it was")
	h.mustKubectl(t, "", "create", "secret", "generic", "nats", "-n", kube.Namespace, "--from-literal=token=secret")
	h.markPrefix(t, "another")
	h.mustRefuse(t, install, "belongs to another installation", "--take-over-archives", "left as it was")
	h.run(t, strings.Fields(install+" --take-over-archives")...)
	h.mustRefuse(t, "install --ha=false", "fission dump")
	h.mustKubectl(t, "", "delete", "pvc", "archives", "-n", kube.Namespace)

	for command, want := range map[string]string{
		"fn logs ledger": "saw before", "topic read seen": "before", "call list": "waiting",
		"archive list -o json": `"size"`, "fn state get ledger --key old": "from the volume",
	} {
		h.awaitOutput(t, command, want)
	}
	for _, component := range []string{kube.Controller, kube.Executor, kube.Router} {
		if nodes := h.nodesOf(t, component); len(nodes) != 2 {
			t.Errorf("the %s runs on %v", component, nodes)
		}
	}
	load.finish(t)
}

func (h haCluster) nodesOf(t *testing.T, component string) (nodes []string) {
	for _, pod := range h.componentPods(t, component) {
		if pod.DeletionTimestamp == nil && !slices.Contains(nodes, pod.Spec.NodeName) {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	return nodes
}

func (h haCluster) leaderNode(t *testing.T, component string) string {
	pod := h.mustKubectl(t, "", "get", "lease", component, "-n", kube.Namespace, "-o=jsonpath={.spec.holderIdentity}")
	return h.mustKubectl(t, "", "get", "pod", pod, "-n", kube.Namespace, "-o=jsonpath={.spec.nodeName}")
}

// impatientClient gives up as a load balancer does, on a connection that has gone to the lost node's router.
var impatientClient = &http.Client{Timeout: patience, Transport: &http.Transport{
	DisableKeepAlives: true, DialContext: (&net.Dialer{Timeout: time.Second}).DialContext,
}}

// work sends asynchronous calls and messages, and notes which were acknowledged.
type work struct {
	stop         func()
	mu           sync.Mutex
	acknowledged []string
	refused      int
}

func (h haCluster) startWork(t *testing.T) *work {
	h.run(t, "timer", "create", "clock", "--function", "ledger", "--cron", "@every 1s")
	h.run(t, "fn", "state", "set", "ledger", "--key", "old", "--value", "in NATS", "--if-version", "1")
	ctx, cancel := context.WithCancel(t.Context())
	var senders sync.WaitGroup
	w, router := &work{stop: func() { cancel(); senders.Wait() }}, h.routerURL(t)
	t.Cleanup(w.stop)
	repeat := func(name string, pause time.Duration, send func(id string) bool) {
		for i := 0; ctx.Err() == nil; time.Sleep(pause) {
			i++
			id := fmt.Sprint(name, i)
			sent := send(id)
			w.mu.Lock()
			if sent {
				w.acknowledged = append(w.acknowledged, id)
			} else {
				w.refused++
			}
			w.mu.Unlock()
		}
	}
	senders.Go(func() {
		repeat("call", 100*time.Millisecond, func(id string) bool {
			client := &http.Client{Timeout: 40 * time.Second, Transport: impatientClient.Transport}
			_, err := post(client, router+"/later?id="+id, "")
			return err != nil && strings.HasPrefix(err.Error(), "202")
		})
	})
	senders.Go(func() {
		repeat("message", time.Second, func(id string) bool {
			return h.within(40*time.Second, "topic", "publish", "jobs", "--data", `{"id": "`+id+`"}`) == nil
		})
	})
	return w
}

// within runs a command, and ends it if it hangs on a lost node.
func (h haCluster) within(limit time.Duration, args ...string) error {
	cmd, output := h.command(args...), &strings.Builder{}
	cmd.Stderr = output
	if err := cmd.Start(); err != nil {
		return err
	}
	defer time.AfterFunc(limit, func() { _ = cmd.Process.Kill() }).Stop()
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("fission %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}

func (w *work) finish(t *testing.T, h haCluster) {
	w.stop()
	h.awaitOutput(t, "fn state get ledger --key old", "in NATS")
	eventually(t, func() error {
		output, err := h.try("topic", "read", "seen")
		seen := strings.Fields(output)
		missing := slices.DeleteFunc(slices.Clone(w.acknowledged), func(id string) bool { return slices.Contains(seen, id) })
		if err == nil && len(missing) > 0 {
			return fmt.Errorf("%d are missing, such as %s", len(missing), missing[0])
		}
		return err
	})
	t.Logf("%d calls and messages were acknowledged, and %d were not", len(w.acknowledged), w.refused)
}

// loseLeader also deletes the killed pod, or it could come back before its lease has ended.
func (h haCluster) loseLeader(t *testing.T, orders *orders) {
	name := h.mustKubectl(t, "", "get", "lease", kube.Controller, "-n", kube.Namespace,
		"-o=jsonpath={.spec.holderIdentity}")
	pod, err := h.kubernetes(t).Pods().Get(t.Context(), kube.Namespace, name)
	must(t, err)
	orders.beginRound(t)
	kill(t, pod)
	h.mustKubectl(t, "", "delete", "pod", name, "-n", kube.Namespace, "--force")
	orders.endRound(t)
	h.awaitReady(t, kube.Controller, pod.Status.ContainerStatuses[0].ContainerID)
}

func (h haCluster) loseNode(t *testing.T, node string, round int, orders *orders) {
	router, cold, id := h.routerURL(t), fmt.Sprint("cold", round), fmt.Sprint("round", round)
	h.run(t, "fn", "create", cold, "--env", "node", "--code", ledger(t), "--url", "/"+cold, "--method", "POST",
		"--idletimeout", "1")
	h.awaitOutput(t, "fn pods "+cold+" -o json", "[]")
	survivor := slices.DeleteFunc(h.nodesOf(t, kube.Router), func(other string) bool { return other == node })[0]
	ownNode := "http://" + h.addresses[survivor] + ":30088"
	elsewhere, spread := probe(t, ownNode+"/steady"), probe(t, ownNode+"/spread")
	newCode := saying(t, id)
	t.Logf("it has the leading controller: %v, the leading executor: %v, a router: %v",
		h.leaderNode(t, kube.Controller) == node, h.leaderNode(t, kube.Executor) == node,
		slices.Contains(h.nodesOf(t, kube.Router), node))

	orders.beginRound(t)
	h.cutPower(t, node)
	lost := time.Now()
	var checks sync.WaitGroup
	recovers := func(what string, check func() error) {
		checks.Go(func() {
			if err := retry(check); err != nil {
				t.Errorf("%s: %v", what, err)
			}
			t.Logf("%s after %.1f s", what, time.Since(lost).Seconds())
		})
	}
	logged := func(what string) error {
		if output, err := h.try("fn", "logs", "ledger", "--tail", "500"); err != nil || !strings.Contains(output, what) {
			return fmt.Errorf("the log lacks %q: %w", what, err)
		}
		return nil
	}
	recovers("a cold start", func() error {
		_, err := post(impatientClient, router+"/"+cold+"?id=cold", "")
		return err
	})
	recovers("a deploy", func() error {
		return h.within(time.Minute, "fn", "update", "steady", "--code", newCode)
	})
	published := false
	recovers("a queue trigger", func() error {
		published = published || h.within(time.Minute, "topic", "publish", "jobs", "--data", `{"id": "`+id+`"}`) == nil
		return logged("saw " + id)
	})
	recovers("a timer", func() error {
		output, _ := h.try("fn", "logs", "ledger", "--grep", "saw tick", "--tail", "1")
		if _, moment, _ := strings.Cut(output, "saw tick "); moment < fmt.Sprint(lost.Add(3*time.Second).UnixMilli()) {
			return fmt.Errorf("the last tick is %q", output)
		}
		return nil
	})
	checks.Wait()
	orders.endRound(t)

	if answers := elsewhere.finish(t); answers[id] == 0 {
		t.Errorf("the deploy does not serve: %v", answers)
	}
	spread.flow(t)
	spread.stop()
	// Each of the four callers can have had one request on its way to the lost instance before the router knew.
	t.Logf("%d of %d requests to a function with a replica on each node failed: %v",
		len(spread.failures), spread.answered.Load(), spread.failures)
	if len(spread.failures) > 4 {
		t.Error("the router went on sending requests to the lost node")
	}
}
