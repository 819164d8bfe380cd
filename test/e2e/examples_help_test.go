package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// onlyParsed has the commands whose examples cannot run here, and why. A test in pkg/cli parses them.
var onlyParsed = map[string]string{
	"token create":              "it needs a cluster with the login on",
	"install":                   "it needs Kubernetes and a registry",
	"uninstall":                 "it needs Kubernetes",
	"function run-container":    "it needs Kubernetes, and an image from the internet",
	"function update-container": "it needs Kubernetes, and an image from the internet",
}

// helpFixture is what the examples take for granted. A line runs before the examples of the
// commands that match its pattern, but for the command that makes the same thing.
var helpFixture = []struct{ pattern, line, madeBy string }{
	{"environment|function|package|httptrigger|canary|pods", "fission env create node --poolsize 1", ""},
	{"function|httptrigger|canary|(timetrigger|mqtrigger|watch) (create|wait)",
		"fission fn create hello --code first.js", "function create"},
	{"function|httptrigger|canary", "fission fn update hello --code hello.js", "function create"},
	{"function state", "fission fn create cart --code hello.js --state; " +
		"fission fn state set cart --key greeting --value hi", ""},
	{"package", "fission pkg create tools --deploy app", "package create"},
	{"package", "fission pkg create api --src app", "package create"},
	{"httptrigger", "fission route create greeting --function hello --url /greeting", "httptrigger create"},
	{"secret", "fission secret create database", "secret create"},
	{"configmap", "fission configmap create settings", "configmap create"},
	{"archive", "ID=$(fission archive upload hello.js | sed 's/.* //')", ""},
	{"timetrigger", "fission timer create nightly --function hello --cron @daily", "timetrigger create"},
	{"mqtrigger", "fission mqt create orders --function hello --topic orders", "mqtrigger create"},
	{"topic", "fission topic publish orders --data 1; fission topic publish failed --data 2", ""},
	{"topic replay", "fission mqt create orders --function hello --topic orders --errortopic failed", ""},
	{"timetrigger run", "fission fn create hello --code first.js", ""},
	{"call", `fission fn create hello --code first.js; ID=$(fission fn test hello --async | cut -d '"' -f 4)`, ""},
	{"logs|inspect|run", "fission fn create hello --code first.js", ""},
	{"inspect", `ID=$(fission fn test hello --async | cut -d '"' -f 4); ` +
		`until fission call get $ID | grep -q succeeded; do sleep 0.1; done`, ""},
	{"watch", "fission watch create web-pods --function hello --type pod", "watch create"},
	{"canary", "fission route create hello --url /hello --function hello@1 --weight 100 --function hello@2 --weight 0",
		""},
	{"canary", "fission canary create rollout --httptrigger hello --oldfn hello@1 --newfn hello@2", "canary create"},
	{"workflow", `echo '{kind: Workflow, metadata: {name: order}, spec: {startAt: a, states: {a: {type: Succeed}}}}' ` +
		"> order.yaml", ""},
	{"workflow", "fission workflow create -f order.yaml", "workflow create"},
	{"workflow runs", `for s in '6 1ms' '7 1h'; do echo "{startAt: a, states: {a: {type: Wait, event: approval, ` +
		`duration: ${s#* }, end: true}}}" | fission workflow update order -f -; ` +
		"fission workflow run order --id order-1${s%% *}; done; ! fission workflow run order --id order-16 --wait", ""},
	{"spec|dev", "(cd ..; fission new made); cp -R ../made/. .", "spec init"},
	{"spec (diff|list|destroy)", "fission spec apply", ""},
	{"^(fission )?rollback", `mkdir ../code; for n in 1 2; do echo "// $n" >> hello.js; cp hello.js ../code/index.js; ` +
		"fission deploy ../code --name project; fission deploy ../code --name project --stage production; done", ""},
	{"user remove", "fission user list | grep -q '^ci ' || fission user add ci --role viewer", ""},
	{"login", `URL=$(fission user add a --role viewer -o json | sed -n 's/.*"server": "\(.*\)".*/\1/p'); ` +
		"TOKEN=$(fission user add b --role viewer)", ""},
	{"promote", "fission deploy hello.js --name project --stage staging", ""},
	{"stage", "fission deploy hello.js --name project --stage pr-12", ""},
	{"deploy|fission$", "rm first.js", ""},
	{"deploy", "mkdir apps; cp -R app apps/api", ""},
	{"deploy", `echo "require('http').createServer((_, res) => res.end()).listen(process.env.PORT)" > server.js`, ""},
	{"dump|restore", "fission fn create kept --code hello.js", ""},
	{"restore", "fission dump --file backup.tgz", ""},
	{"restore|tpr2crd (restore|delete)", "fission tpr2crd dump --from-cluster", ""},
	{"tpr2crd restore", "cp fission-tpr.json state.json", ""},
	{"tpr2crd delete", "fission dump --from-cluster --file old.tgz", ""},
	{"upgrade restore", "fission upgrade dump --server OLD; fission upgrade dump --server OLD --file state.json", ""},
}

const controlC = "\x03"

// attended has the examples that wait for their user: what each shows, and the keys that then end it.
var attended = map[string]struct{ shows, keys string }{
	"fission dev":                                   {`(?s)deployed.*quit`, "q"},
	"fission dev hello.js --url /greet":             {`(?s)/greet.*quit`, "q"},
	"fission ui":                                    {"● live", "q"},
	"fission ui --namespace test":                   {"● live", "q"},
	"fission pods --all-namespaces --watch -o json": {"ADDED", controlC},
	"fission tpr2crd delete --from-cluster":         {`(?i)y/n`, "y\n"},
}

// The examples come from docs/commands.md, which another test keeps equal to the help.
func TestTheExamplesInTheHelpRun(t *testing.T) {
	t.Parallel()
	shared := embedded.private(t)
	shared.needs(t, "node", "npm", "python3")
	page := string(contentOf(t, "../../docs/commands.md"))
	examples := regexp.MustCompile("(?m)^#+ fission (.*)\n[^#]*?```sh\n([^`]*)```").FindAllStringSubmatch(page, -1)
	if len(examples) == 0 || len(examples) != strings.Count(page, "```sh\n") {
		t.Fatalf("found %d of %d examples", len(examples), strings.Count(page, "```sh\n"))
	}
	for _, example := range examples {
		if command := example[1]; onlyParsed[command] == "" {
			t.Run(command, func(t *testing.T) { runExamples(t, clusterForExamples(t, shared, command), command, example[2]) })
		}
	}
	t.Run("fission", func(t *testing.T) {
		first := regexp.MustCompile(`(?m)^ *fission up\n(?: *fission .*\n)+`).FindString(shared.run(t, "--help"))
		if first == "" {
			t.Fatal("the help of fission itself has no example")
		}
		runExamples(t, embedded.unstarted(t), "fission", first)
	})
	// Cobra writes this help, whose other lines are for other shells or change the machine's own files.
	t.Run("completion", func(t *testing.T) {
		const load = "source <(fission completion bash)"
		wantText(t, shared.run(t, "completion", "bash", "--help"), load)
		runExamples(t, shared, "completion", load+"\ncomplete -p fission")
	})
}

// clusterForExamples gives a cluster of its own to a command that reaches beyond one namespace.
func clusterForExamples(t *testing.T, shared *cluster, command string) *cluster {
	switch {
	case command == "up":
		return embedded.unstarted(t)
	case slices.Contains([]string{"down", "doctor", "dump", "deploy"}, command), strings.HasSuffix(command, "restore"):
		return embedded.private(t)
	}
	own := shared.in(namespaceFor(t))
	t.Cleanup(func() { own.empty(t) })
	return own
}

func runExamples(t *testing.T, c *cluster, command, examples string) {
	dir, old := helpProject(t), oldFissionOf(t, tprSample)
	server := old.controller(t, "0.3.0")
	if strings.HasPrefix(command, "upgrade") {
		server = oldFissionOf(t, v01Sample).controllerV01(t)
	}
	kubeconfig := filepath.Join(dir, "old.yaml")
	save(t, kubeconfig, string(contentOf(t, old.kubernetes17(t))))
	shell := func(script string) *exec.Cmd {
		// The addresses and ports in the examples give way to the test's own.
		script = regexp.MustCompile(`--server [\w.:/-]+`).ReplaceAllString(script, "--server "+server)
		script = regexp.MustCompile(`--port \d+`).ReplaceAllString(script, "--port 0")
		cmd := exec.Command("bash", "-o", "pipefail", "-exc", withoutEngines+script)
		cmd.Dir, cmd.Env = dir, slices.Concat(c.command().Env, []string{"FISSION_DRIVER=embedded", "FISSION_PORT=0"})
		if strings.Contains(script, "--from-cluster") {
			cmd.Env = append(cmd.Env, "KUBECONFIG="+kubeconfig)
		}
		return cmd
	}
	script, waiting := helpScript(command), []string{}
	for _, line := range strings.Split(examples, "\n") {
		if _, waits := attended[line]; waits {
			waiting = append(waiting, line)
		} else {
			script += line + "\n"
		}
	}
	if output, err := shell(script).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for _, line := range waiting {
		program, keys, _ := inTerminal(t, shell("exec "+line))
		program.await(t, attended[line].shows)
		fmt.Fprint(keys, attended[line].keys)
		const interrupted = 130
		err := program.cmd.Wait()
		if err != nil && (attended[line].keys != controlC || program.cmd.ProcessState.ExitCode() != interrupted) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

// withoutEngines puts the project's failing docker and podman first, so that no example asks the machine's.
const withoutEngines = `PATH="$PWD/../engines:$PATH"` + "\n"

func helpScript(command string) (script string) {
	for _, step := range helpFixture {
		if step.madeBy != command && regexp.MustCompile("^(?:"+step.pattern+")").MatchString(command) {
			script += step.line + "\n"
		}
	}
	return script
}

func helpProject(t *testing.T) string {
	const handler = "module.exports = module.exports.list = async () => ({ status: 200, body: 'hello' });\n"
	root := t.TempDir()
	for _, engine := range []string{"docker", "podman"} {
		file := filepath.Join(root, "engines", engine)
		save(t, file, "#!/bin/sh\nexit 1\n")
		if err := os.Chmod(file, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	dir := filepath.Join(root, "project")
	for name, content := range map[string]string{
		"first.js": "// First.\n" + handler, "hello.js": handler, ".env": "A=b\n",
		"app/index.js": handler + "\nmodule.exports.list = module.exports;\n",
	} {
		save(t, filepath.Join(dir, name), content)
	}
	return dir
}
