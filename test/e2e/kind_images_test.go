package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"fission.local/fission/pkg/server/api"
)

// createEnvironment makes one from its spec in YAML, for what has no flag.
func (c *cluster) createEnvironment(tb testing.TB, name, spec string, change ...func(*api.Environment)) {
	tb.Helper()
	environment := &api.Environment{}
	environment.Namespace, environment.Name = c.namespace, name
	if err := yaml.UnmarshalStrict([]byte(spec), &environment.Spec); err != nil {
		tb.Fatal(err)
	}
	for _, apply := range change {
		apply(environment)
	}
	if _, err := api.Of[*api.Environment](c.client(tb)).Create(tb.Context(), environment); err != nil {
		tb.Fatal(err)
	}
}

func (c *cluster) wantAnswer(tb testing.TB, function, want string) {
	tb.Helper()
	if got := c.call(tb, function, ""); got != want {
		tb.Errorf("%s answered %q, want %q", function, got, want)
	}
}

// awaitOutput repeats a command until it prints a phrase.
func (c *cluster) awaitOutput(tb testing.TB, command, phrase string) {
	tb.Helper()
	eventually(tb, func() error {
		output, err := c.try(strings.Fields(command)...)
		if err == nil && !strings.Contains(output, phrase) {
			err = fmt.Errorf("fission %s does not say %q:\n%s", command, phrase, output)
		}
		return err
	})
}

const foreignNode = `
const read = path => require('fs').readFileSync(path, 'utf8'), ns = read('/etc/podinfo/namespace');
module.exports = async () => {
	console.log('node was called');
	const event = await fetch('http://127.0.0.1:8000/wsevent/start');
	const seen = [__filename, read('/secrets/' + ns + '/s/k'), read('/configs/' + ns + '/c/k'), event.status];
	return {status: 200, body: seen.join(' ')};
};
module.exports.named = async () => ({status: 200, body: __filename + ' ' + process.env.PRICE});`

func TestKindForeignImagesTakeBothLoadCalls(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	node, python := writeFile(t, "fn.js", foreignNode), writeFile(t, "fn.py", "def main():\n    return __file__\n")
	c.run(t, "secret", "create", "s", "--from-literal", "k=hush")
	c.run(t, "configmap", "create", "c", "--from-literal", "k=plain")
	for version, path := range map[string]string{"1": "/userfunc/user", "3": "/userfunc/deployarchive"} {
		for language, source := range map[string]string{"node": node, "python": python} {
			name, want := language+version, path
			c.createEnvironment(t, name, fmt.Sprintf("{version: %s, runtime: {image: fission/%s-env}}", version, language))
			c.run(t, "fn", "create", name, "--env", name, "--code", source, "--secret", "s", "--configmap", "c")
			if language == "node" {
				want += " hush plain 200"
			}
			c.wantAnswer(t, name, want)
			c.run(t, "fn", "delete", name)
			c.run(t, "env", "delete", name, "--force")
		}
	}
}

func TestKindForeignImagesShowTheirOutputAndErrors(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.createEnvironment(t, "python",
		`{poolsize: 1, runtime: {image: fission/python-env, container: {securityContext: {runAsUser: 1234}}}}`)
	c.mustRefuse(t, "fn create broken --env python --code "+writeFile(t, "fn.py", "\nimport absent_module\n"), "line 2")
	c.mustRefuse(t, "fn test broken", "line 2", "No module named 'absent_module'")
	c.run(t, "fn", "delete", "broken")

	folder := filepath.Dir(writeFile(t, "app.py", `import os
def call():
    from flask import request
    if request.data: os._exit(7)
    print("python was called", flush=True)
    return "fine"
`))
	c.run(t, "fn", "create", "fn", "--env", "python", "--deploy", folder+"/.", "--entrypoint", "app.call")
	c.wantAnswer(t, "fn", "fine")
	c.awaitOutput(t, "fn logs fn", "python was called")
	c.mustRefuse(t, "fn test fn --method POST --body exit", "502")
	c.awaitOutput(t, "fn describe fn", "status 7")
	c.wantAnswer(t, "fn", "fine")
}

func TestKindForeignImagesGetVariablesOnlyAsReplicas(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.run(t, "env", "create", "node", "--image", "fission/node-env", "--poolsize", "0")
	create := "fn create fn --env node --entrypoint fn.named --env-var PRICE=$$5$(HOME) --code " +
		writeFile(t, "fn.js", foreignNode)
	c.mustRefuse(t, create, "--executortype newdeploy")
	c.run(t, strings.Fields(create+" --executortype newdeploy")...)
	c.wantAnswer(t, "fn", "/userfunc/deployarchive $$5$(HOME)")
}

// manyFunctions speaks the environment protocol, and tells its functions apart by their UID.
const manyFunctions = `
const functions = {};
require('http').createServer(async (request, response) => {
	if (request.url !== '/v2/specialize') return response.end(functions[request.headers['x-fission-function-uid']]().body);
	const call = JSON.parse(Buffer.concat(await request.toArray()));
	functions[call.FunctionMetadata.uid] = require(call.filepath);
	response.end();
}).listen(8888);`

func saying(tb testing.TB, text string) string {
	return writeFile(tb, "fn.js", fmt.Sprintf("module.exports = () => ({status: 200, body: %q});", text))
}

func TestKindInfiniteSharesAPodWithinANamespace(t *testing.T) {
	t.Parallel()
	for name, runtime := range map[string]api.Runtime{
		"builtin": {Builtin: api.Node},
		"foreign": {Image: "node:22-slim", Container: &corev1.Container{Command: []string{"node", "-e", manyFunctions}}},
	} {
		t.Run(name, func(t *testing.T) {
			c, other := kind.shared(t), kind.shared(t)
			c.createEnvironment(t, "many", `{allowedFunctionsPerContainer: infinite}`, func(e *api.Environment) {
				e.Spec.Runtime = runtime
			})
			for _, name := range []string{"a", "b"} {
				c.run(t, "fn", "create", name, "--env", "many", "--code", saying(t, name))
				c.wantAnswer(t, name, name)
			}
			shared := c.instances(t, "a")[0].UID
			if c.instances(t, "b")[0].UID != shared {
				t.Error("the functions have a pod each")
			}
			c.run(t, "fn", "update", "a", "--code", saying(t, "new"))
			c.wantAnswer(t, "a", "new")
			c.wantAnswer(t, "b", "b")

			other.run(t, "env", "create", "many", "--runtime", "node", "--poolsize", "0")
			other.run(t, "fn", "create", "guest", "--env", "many", "--code", saying(t, "guest"))
			other.mustKubectl(t, "", "patch", "function", "guest", "-n", other.namespace, "--type=merge",
				fmt.Sprintf(`--patch={"spec": {"environment": {"namespace": %q}}}`, c.namespace))
			other.run(t, "env", "delete", "many", "--force")
			other.wantAnswer(t, "guest", "guest")
			if other.instances(t, "guest")[0].UID == shared {
				t.Error("a function of another namespace shares the pod")
			}
		})
	}
}

func TestKindContainerFunctionsRollWithoutLoss(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	const server = `require('http').createServer((q,r)=>{console.log('served');` +
		`setTimeout(()=>r.end(process.env.WORD),100)}).listen(8000);process.on('SIGTERM',()=>process.exit())`
	c.run(t, "secret", "create", "words", "--from-literal", "WORD=first")
	c.run(t, "fn", "run-container", "fn", "--image", "node:22-slim", "--port", "8000", "--command", "node", "--args",
		"-e "+server, "--secret", "words")
	c.wantAnswer(t, "fn", "first")
	load := probe(t, c.functionURL("fn"))
	c.run(t, "secret", "update", "words", "--from-literal", "WORD=second")
	c.wantAnswer(t, "fn", "second")
	c.awaitInstances(t, "fn", 1)
	c.replacePod(t, "fn", "delete", "pod", "--wait=false", "-n", c.namespace, "-l", "functionName=fn")
	load.finish(t)
	c.awaitOutput(t, "fn logs fn", "served")

	c.mustRefuse(t, "fn run-container crash --image node:22-slim --command node --args=--eval=nothing.here", "exists")
	c.mustRefuse(t, "fn test crash", "status 1", "nothing is not defined")
}
