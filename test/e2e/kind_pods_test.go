package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/api"
)

// get prints fields of objects in the test's namespace.
func (c *cluster) get(tb testing.TB, kinds, selector, path string) string {
	tb.Helper()
	return c.mustKubectl(tb, "", "get", kinds, "-n", c.namespace, "-l", selector, "-o", "jsonpath={.items[*]"+path+"}")
}

func (c *cluster) awaitField(tb testing.TB, kinds, selector, path, want string) {
	tb.Helper()
	eventually(tb, func() error {
		if got := c.get(tb, kinds, selector, path); got != want {
			return fmt.Errorf("%s of %s is %q, want %q", path, kinds, got, want)
		}
		return nil
	})
}

// replacePod runs kubectl, and waits until the function has one instance again, in another pod.
func (c *cluster) replacePod(tb testing.TB, function string, kubectl ...string) {
	tb.Helper()
	old := c.instances(tb, function)[0].UID
	c.mustKubectl(tb, "", kubectl...)
	eventually(tb, func() error {
		if pods := c.instances(tb, function); len(pods) != 1 || pods[0].UID == old || pods[0].State != api.PodRunning {
			return fmt.Errorf("the pods are %+v", pods)
		}
		return nil
	})
}

const surroundings = `
const fs = require('fs'), {execSync} = require('child_process');
const zombies = () => fs.readdirSync('/proc')
	.filter(pid => +pid && /\) Z/.test(fs.readFileSync('/proc/' + pid + '/stat', 'utf8'))).length;
execSync('sleep 0.1 & test -e /userfunc/deployarchive');
module.exports = () => ({status: 200, body: [
	process.env.FROM_CONTAINER, fs.readFileSync('/extra/labels', 'utf8'),
	fs.existsSync('/var/run/secrets/kubernetes.io'), process.ppid, zombies(),
].join(' ')});`

func TestKindPodsHonourTheirSettingsInARestrictedNamespace(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.mustKubectl(t, "", "create", "namespace", c.namespace)
	c.mustKubectl(t, "", "label", "namespace", c.namespace, "pod-security.kubernetes.io/enforce=restricted")
	c.createEnvironment(t, "node", `
poolsize: 1
imagepullsecret: registry
resources: {limits: {memory: 128Mi}}
runtime:
  builtin: node
  container: {env: [{name: FROM_CONTAINER, value: given}]}
  podspec:
    containers: [{name: node, volumeMounts: [{name: extra, mountPath: /extra}]}]
    volumes: [{name: extra, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: "metadata.labels['team']"}}]}}]`,
		func(e *api.Environment) { e.Labels = map[string]string{"team": "blue"} })
	c.run(t, "fn", "create", "fn", "--env", "node", "--code", writeFile(t, "fn.js", surroundings))
	eventually(t, func() error {
		if got := c.call(t, "fn", ""); got != "given blue false 1 0" {
			return errors.New(got)
		}
		return nil
	})
	c.awaitField(t, "pods", "functionName=fn", ".spec.imagePullSecrets[*].name", "registry")

	c.run(t, "fn", "create", "greedy", "--env", "node", "--code", writeFile(t, "fn.js", `
const kept = [];
module.exports = ({request}) => {
	while (request.method === 'GET') kept.push(Buffer.alloc(1 << 24, 1));
	return {status: 200, body: 'modest'};
};`))
	c.mustRefuse(t, "fn test greedy", "502")
	c.awaitOutput(t, "fn describe greedy", "ran out of memory")
	c.wantAnswer(t, "greedy", "modest")
	c.awaitInstances(t, "greedy", 1)

	c.run(t, "env", "create", "foreign", "--image", "fission/node-env", "--poolsize", "1")
	c.mustRefuse(t, "fn create refused --env foreign --code "+saying(t, "never"), "violates PodSecurity")
	c.mustRefuse(t, "fn test refused", "violates PodSecurity")
	c.awaitOutput(t, "env pods foreign", "FailedCreate")
}

func TestKindPodsMountTheProgramUntilTheirNamespaceForbidsIt(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	const initContainers = ".spec.initContainers[*].name"
	c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1")
	c.run(t, "fn", "create", "before", "--env", "node", "--code", saying(t, "mounted"))
	c.wantAnswer(t, "before", "mounted")
	c.awaitField(t, "pods", "functionName=before", ".spec.containers[*].name", "node")
	c.awaitField(t, "pods", "functionName=before", initContainers, "")

	c.mustKubectl(t, "", "label", "namespace", c.namespace, "pod-security.kubernetes.io/enforce=baseline")
	eventually(t, func() error { // The API server takes a moment to see the label.
		c.mustKubectl(t, "", "delete", "pods", "--namespace", c.namespace, "--selector", "fission.io/role=generic")
		if c.get(t, "deployments", "fission.io/environment=node", ".spec.template"+initContainers) == "" {
			return errors.New("the pool still mounts the program")
		}
		return nil
	})
	c.run(t, "fn", "create", "after", "--env", "node", "--code", saying(t, "copied"))
	c.wantAnswer(t, "after", "copied")
	c.awaitField(t, "pods", "functionName=after", initContainers, "fission-install")
}

func TestKindStuckPodsGiveTheirReason(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	cases := []struct{ name, spec, reason, cause string }{
		{"image", `runtime: {image: "acme/absent:1"}`, "ImagePull", `cannot pull the image "acme/absent:1"`},
		{"node", `runtime: {builtin: node, podspec: {nodeSelector: {disk: none}}}`, "Unschedulable",
			"no node can take the pod"},
		{"config", `runtime: {builtin: node, container: {envFrom: [{secretRef: {name: absent}}]}}`,
			"CreateContainerConfigError", `"absent" not found`},
		{"volume", `runtime: {builtin: node, container: {volumeMounts: [{name: v, mountPath: /v}]},
  podspec: {volumes: [{name: v, secret: {secretName: absent}}]}}`, "FailedMount", `"absent" not found`},
		{"invalid", `runtime: {builtin: node, container: {volumeMounts: [{name: absent, mountPath: /v}]}}`, "FailedCreate",
			`Not found: "absent"`},
		{"language", `runtime: {builtin: node, image: "debian:bookworm-slim"}`, "RuntimeFailed", "no interpreter"},
	}
	for _, stuck := range cases {
		c.createEnvironment(t, stuck.name, "poolsize: 1\n"+stuck.spec)
		c.mustRefuse(t, "fn create "+stuck.name+" --env "+stuck.name+" --code "+saying(t, "freed"), stuck.cause)
	}
	for _, stuck := range cases {
		c.mustRefuse(t, "fn test "+stuck.name, stuck.cause)
		c.awaitOutput(t, "env pods "+stuck.name, stuck.reason)
	}
	c.mustRefuse(t, "fn create replica --env image --executortype newdeploy --code "+saying(t, "freed"), "exists")
	c.mustRefuse(t, "fn test replica", "cannot pull the image")
	c.awaitOutput(t, "fn pods replica", "ImagePull")

	c.run(t, "env", "update", "image", "--image", "fission/node-env")
	c.wantAnswer(t, "image", "freed")
	c.wantAnswer(t, "replica", "freed")
}

func TestKindAQuotaIsNamed(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.mustKubectl(t, "", "create", "namespace", c.namespace)
	c.mustKubectl(t, "", "create", "quota", "none", "--hard=pods=0", "-n", c.namespace)
	c.createNodeEnvironment(t)
	c.mustRefuse(t, "fn create replica --env node --executortype newdeploy --code "+saying(t, "in"), "exceeded quota")
	c.mustRefuse(t, "fn create pooled --env node --code "+saying(t, "in"), "exceeded quota")
	c.mustRefuse(t, "fn test pooled", "exceeded quota")
	c.mustRefuse(t, "fn test replica", "exceeded quota")
	c.mustKubectl(t, "", "delete", "quota", "none", "-n", c.namespace)
	c.awaitOutput(t, "fn test pooled", "in")
}

func TestKindAnUpdateWithNoRoomForBothVersionsNeedsForce(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.createEnvironment(t, "node", `
runtime:
  builtin: node
  podspec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
    {topologyKey: kubernetes.io/os, labelSelector: {matchLabels: {functionName: fn}}}]}}}`)
	c.run(t, "fn", "create", "fn", "--env", "node", "--code", saying(t, "old"), "--executortype", "newdeploy")
	c.wantAnswer(t, "fn", "old")
	c.mustRefuse(t, "fn update fn --code "+saying(t, "new"), "still serves revision 1", "anti-affinity")
	c.wantAnswer(t, "fn", "old")
	c.run(t, "fn", "update", "fn", "--force")
	c.awaitOutput(t, "fn test fn", "new")
}

func TestKindReplicasComeBackAndCanBeAutoscaled(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	const own = "functionName=fn"
	c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "0")
	c.run(t, "fn", "create", "fn", "--env", "node", "--code", writeFile(t, "fn.js", sleeper),
		"--executortype", "newdeploy")
	load := probe(t, c.functionURL("fn"))
	c.replacePod(t, "fn", "rollout", "restart", "deployment", "-n", c.namespace, "-l", own)
	c.replacePod(t, "fn", "delete", "deployment,service", "-n", c.namespace, "-l", own)
	c.awaitField(t, "endpointslices", own, ".endpoints[*].conditions.ready", "true")
	c.awaitField(t, "endpointslices", own, ".ports[*].port", "8888")

	c.run(t, "fn", "update", "fn", "--targetcpu", "70", "--mincpu", "10", "--maxscale", "3")
	c.awaitField(t, "hpa", own, ".spec['maxReplicas','metrics..averageUtilization']", "3 70")
	c.mustKubectl(t, "", "scale", "deployment", "-n", c.namespace, "-l", own, "--replicas=2") // As the autoscaler does.
	c.awaitField(t, "deployment", own, ".status.readyReplicas", "2")
	c.mustKubectl(t, "", "scale", "deployment", "-n", c.namespace, "-l", own, "--replicas=1")
	c.awaitInstances(t, "fn", 1)

	c.run(t, "fn", "update", "fn", "--executortype", "poolmgr")
	c.awaitField(t, "deployment,service,hpa", own, ".kind", "")
	load.finish(t)
}

func TestKindAnExecutorRestartKeepsEveryPod(t *testing.T) {
	c := kind.exclusive(t)
	source := writeFile(t, "fn.js", sleeper)
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "pooled", "--env", "node", "--code", source, "--idletimeout", "600")
	c.run(t, "fn", "create", "replica", "--env", "node", "--code", source, "--executortype", "newdeploy")
	answers := c.burst(t, "pooled", 50, "0")
	if len(answers) != 1 {
		t.Errorf("50 first requests started %v", answers)
	}
	replica := c.call(t, "replica", "0")
	c.awaitField(t, "pods", "fission.io/role=specialized", ".status.phase", "Running Running")
	c.awaitField(t, "pods", "fission.io/role=generic", ".status.phase", "Running")
	const mark = `.metadata.annotations.fission\.io/executor-instance`
	uids, before := c.get(t, "pods", kube.ManagedLabel, ".metadata.uid"), c.get(t, "pods", "functionName=pooled", mark)

	c.mustKubectl(t, "", "delete", "pod", "-n", kube.Namespace, "-l", kube.ComponentLabel+"="+kube.Executor)
	c.call(t, "pooled", "1 in between")
	eventually(t, func() error {
		marks := strings.Fields(c.get(t, "pods,deployments", kube.ManagedLabel, mark))
		if len(marks) != 3 || slices.Contains(marks, before) {
			return fmt.Errorf("the marks are %v, and one was %s", marks, before)
		}
		return nil
	})
	if answers[c.call(t, "pooled", "0")] == 0 || c.call(t, "replica", "0") != replica {
		t.Error("another process answers")
	}
	if after := c.get(t, "pods", kube.ManagedLabel, ".metadata.uid"); after != uids {
		t.Errorf("the pods were %s, and are %s", uids, after)
	}
	c.awaitOutput(t, "fn logs pooled", "in between")
}

// drainAWorker needs a cluster with two workers and two routers.
func drainAWorker(t *testing.T, c *cluster) {
	c = c.in(namespaceFor(t))
	defer c.empty(t)
	controller := c.mustKubectl(t, "", "get", "pods", "-n", kube.Namespace, "-l", kube.ComponentLabel+"="+kube.Controller,
		"-o=jsonpath={..nodeName}")
	nodes := strings.Fields(c.mustKubectl(t, "", "get", "nodes", "-o=jsonpath={.items[*].metadata.name}"))
	at := slices.IndexFunc(nodes, func(node string) bool { return strings.Contains(node, "worker") && node != controller })
	worker, others := nodes[at], slices.Delete(slices.Clone(nodes), at, at+1)
	defer c.mustKubectl(t, "", append([]string{"uncordon"}, nodes...)...)

	c.mustKubectl(t, "", append([]string{"cordon"}, others...)...)
	slow := writeFile(t, "fn.js",
		"module.exports = async () => { await new Promise(done => setTimeout(done, 200)); "+
			"return {status: 200, body: 'ok'} };")
	c.run(t, "env", "create", "builtin", "--runtime", "node", "--poolsize", "1")
	c.run(t, "env", "create", "foreign", "--image", "fission/node-env", "--poolsize", "1")
	var loads []*prober
	for name, flags := range map[string]string{
		"pooled":  "--env builtin",
		"replica": "--env builtin --executortype newdeploy",
		"foreign": "--env foreign --rpp 10",
	} {
		c.run(t, append([]string{"fn", "create", name, "--code", slow}, strings.Fields(flags)...)...)
		loads = append(loads, probe(t, c.functionURL(name)))
	}
	c.mustKubectl(t, "", append([]string{"uncordon"}, others...)...)

	c.mustKubectl(t, "", "drain", worker, "--ignore-daemonsets", "--delete-emptydir-data", "--timeout="+patience.String())
	for _, load := range loads {
		load.finish(t)
	}
}
