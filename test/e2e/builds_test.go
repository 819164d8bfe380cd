package e2e

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// shellProject is source whose function prints a word, once its build script has run.
func shellProject(tb testing.TB, word, build string) string {
	dir := tb.TempDir()
	save(tb, filepath.Join(dir, "run.sh"), "printf "+word)
	save(tb, filepath.Join(dir, "build.sh"), build)
	return dir
}

func (c *cluster) packageOf(tb testing.TB, function string) string {
	found, err := api.Of[*api.Function](c.client(tb)).Get(tb.Context(), c.namespace, function)
	if err != nil {
		tb.Fatal(err)
	}
	return found.Spec.Package.PackageRef.Name
}

func TestOldCodeServesUntilTheNewIsBuilt(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.run(t, "env", "create", "binary", "--poolsize", "1", "--functions-per-container", "infinite")
		c.run(t, "fn", "create", "word", "--env", "binary", "--src", shellProject(t, "one", "true"))
		load := probe(t, c.functionURL("word"))

		c.run(t, "fn", "update", "word", "--src", shellProject(t, "endless", "echo under way; sleep 600"), "--no-wait")
		c.awaitOutput(t, "pkg info "+c.packageOf(t, "word"), "under way")
		load.flow(t)
		c.mustRefuse(t, "fn update word --src "+shellProject(t, "broken", "echo no good; exit 1"), "no good")
		load.flow(t)
		c.wantAnswer(t, "word", "one")

		c.run(t, "fn", "update", "word", "--src", shellProject(t, "two", "true"))
		c.wantAnswer(t, "word", "two")
		if answers := load.finish(t); len(answers) != 2 {
			t.Errorf("code that was never built has served: %v", answers)
		}
	})
}

func TestAnEmbeddedBuildIsAmongThePods(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.run(t, "env", "create", "binary", "--poolsize", "1")
	stream := startPiped(t, c.command("pods", "--watch", "-o", "json"))
	c.run(t, "pkg", "create", "slow", "--env", "binary", "--src", shellProject(t, "built", "sleep 600"), "--no-wait")
	stream.await(t, `"pid":\d+,"role":"builder","environment":"binary"`)

	live, err := c.client(t).Live(t.Context(), c.namespace)
	at := slices.IndexFunc(live.Pods, func(pod api.Pod) bool { return pod.Role == api.RoleBuilder })
	if at < 0 {
		t.Fatalf("no builder in %+v: %v", live.Pods, err)
	}
	builder := live.Pods[at]
	if builder.State != api.PodRunning || ended(builder.PID) == nil {
		t.Errorf("the builder does not run: %+v", builder)
	}
	if err := c.client(t).DeletePod(t.Context(), c.namespace, builder.Name); err != nil {
		t.Fatal(err)
	}
	stream.await(t, `"DELETED"[^\n]*"role":"builder"`)
	eventually(t, func() error { return ended(builder.PID) })
	c.awaitOutput(t, "pkg info slow", "process was deleted")
}

// onlySecondTime hangs in its first run. The mark is in $MARKS, which outlasts one build.
const onlySecondTime = `if [ ! -e "$MARKS/mark" ]; then touch "$MARKS/mark"; sleep 600 & echo "hanging in $!"; wait; fi`

func TestAnInterruptedBuildRunsAgain(t *testing.T) {
	interrupted := func(t *testing.T, c *cluster, marks string, interrupt func(pid int)) {
		c.run(t, "env", "create", "binary", "--poolsize", "1", "--builder-env", "MARKS="+marks)
		c.run(t, "pkg", "create", "slow", "--env", "binary", "--src", shellProject(t, "built", onlySecondTime), "--no-wait")
		c.awaitOutput(t, "pkg info slow", "hanging in")
		pid, _ := strconv.Atoi(regexp.MustCompile(`hanging in (\d+)`).FindStringSubmatch(c.run(t, "pkg", "info", "slow"))[1])
		interrupt(pid)
		c.awaitOutput(t, "pkg info slow", "succeeded")
		c.run(t, "fn", "create", "slow", "--env", "binary", "--pkg", "slow")
		c.wantAnswer(t, "slow", "built")
	}
	t.Run("Embedded", func(t *testing.T) {
		c := embedded.private(t)
		interrupted(t, c, t.TempDir(), func(pid int) {
			server := c.status(t).PID
			if err := syscall.Kill(server, syscall.SIGKILL); err != nil {
				t.Fatal(err)
			}
			eventually(t, func() error { return ended(server) })
			if runtime.GOOS == "linux" {
				eventually(t, func() error { return ended(pid) })
			}
			if err := c.up(); err != nil {
				t.Fatal(err)
			}
			eventually(t, func() error { return ended(pid) })
		})
	})
	// This passes only if the new controller finds the old builder pod, with its caches.
	t.Run("Kind", func(t *testing.T) {
		c := kind.exclusive(t)
		interrupted(t, c, "/tmp", func(int) { c.awaitReady(t, kube.Controller, c.deleteComponent(t, kube.Controller)) })
	})
}

func TestALargeArchiveIsBuiltAndRunInBoundedMemory(t *testing.T) {
	const allowed = 64 << 20
	large := func(t *testing.T, c *cluster, size int64) {
		c.run(t, "env", "create", "binary", "--poolsize", "1")
		dir := shellProject(t, "small", "true")
		cliBefore := c.peakOf(t, "fn", "create", "large", "--env", "binary", "--src", dir, "--entrypoint", "run.sh")
		c.wantAnswer(t, "large", "small")
		serverBefore := c.serverPeak(t)

		save(t, filepath.Join(dir, "run.sh"), digestScript+" < data")
		want := writeRandom(t, filepath.Join(dir, "data"), size)
		cli := c.peakOf(t, "fn", "update", "large", "--src", dir) - cliBefore
		c.wantAnswer(t, "large", want)
		server := c.serverPeak(t) - serverBefore
		t.Logf("%d MB added %d MiB to the command line's peak memory, and %d MiB to the server's",
			size/1e6, cli>>20, server>>20)
		if cli > allowed || server > allowed {
			t.Errorf("that is more than %d MiB", allowed>>20)
		}
	}
	if runtime.GOOS != "linux" {
		t.Skip("peak memory is read from /proc")
	}
	t.Run("Embedded", func(t *testing.T) { large(t, embedded.private(t), longOr[int64](300e6, 90e6)) })
	t.Run("Kind", func(t *testing.T) { large(t, kind.exclusive(t), longOr[int64](300e6, 20e6)) })
}

// digestScript prints the SHA-256 of its input, on Linux and on macOS.
const digestScript = `digest() { { sha256sum || shasum -a 256; } | head -c 64; }; digest`

func writeRandom(tb testing.TB, path string, size int64) (sum string) {
	file, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	digest := sha256.New()
	_, err = io.CopyN(io.MultiWriter(file, digest), rand.Reader, size)
	if err := errors.Join(err, file.Close()); err != nil {
		tb.Fatal(err)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// peakOf runs a command, and returns its peak memory in bytes.
func (c *cluster) peakOf(tb testing.TB, args ...string) int64 {
	command := c.command(args...)
	if output, err := command.CombinedOutput(); err != nil {
		tb.Fatalf("%v\n%s", err, output)
	}
	return command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
}

// serverPeak is the peak memory of the embedded server, or of the controller.
func (c *cluster) serverPeak(tb testing.TB) int64 {
	var status string
	if c.driver == local.Kind {
		pod := c.componentPods(tb, kube.Controller)[0]
		id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
		status = strings.Join(docker(tb, "exec", pod.Spec.NodeName, "sh", "-c",
			`grep VmHWM /proc/$(crictl inspect -o go-template --template '{{.info.pid}}' `+id+
				` 2>/dev/null)/status | tr -d ' \t'`), "")
	} else {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.status(tb).PID))
		status = string(text)
	}
	kibibytes, _ := strconv.ParseInt(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(status)[1], 10, 64)
	return kibibytes << 10
}

// wantDigests sends large bodies to a function whose answer holds the SHA-256 of its request's body.
func (c *cluster) wantDigests(tb testing.TB, function string) {
	random := make([]byte, 20e6)
	_, _ = rand.Read(random)
	for _, body := range []string{`{"text": "` + strings.Repeat("é\\n", 5e6/4) + `"}`, string(random)} {
		got, want := c.call(tb, function, body), fmt.Sprintf("%x", sha256.Sum256([]byte(body)))
		if !strings.Contains(got, want) {
			tb.Errorf("%s got other bytes than the %d sent: %.200s", function, len(body), got)
		}
	}
}

func TestLargeBodiesReachAScript(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.run(t, "env", "create", "binary", "--poolsize", "1")
		c.run(t, "fn", "create", "digest", "--code", writeFile(t, "digest.sh", digestScript))
		c.wantDigests(t, "digest")
	})
}

// standInBuilder speaks Fission's builder protocol, from an image that has only Python.
const standInBuilder = `
import http.server, json, os, subprocess
class Build(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        source = "/packages/" + call["srcPkgFilename"]
        done = subprocess.run(call["command"].split(" "), cwd=source, stdout=-1, stderr=-2, text=True,
                              env={**os.environ, "SRC_PKG": source, "DEPLOY_PKG": source + "-result"})
        self.send_response(500 if done.returncode else 200)
        self.end_headers()
        result = {"artifactFilename": call["srcPkgFilename"] + "-result", "buildLogs": done.stdout}
        self.wfile.write(json.dumps(result).encode())
http.server.HTTPServer(("", 8001), Build).serve_forever()
`

func TestKindForeignBuilders(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.createEnvironment(t, "foreign", fmt.Sprintf(`{poolsize: 1, runtime: {image: fission/python-env},
builder: {image: "python:3.13-slim", command: sh build.sh, container: {command: [python3, -c, %q]}}}`, standInBuilder))
	// As in Fission, such a builder does not enter a zip's top folder.
	contents := func(build string) string { return shellProject(t, "unused", build) + "/." }
	source := contents(`mkdir "$DEPLOY_PKG"; echo "def main(): return 'built by $(id -u)'" > "$DEPLOY_PKG/main.py"`)
	c.run(t, "fn", "create", "built", "--env", "foreign", "--src", source)
	c.wantAnswer(t, "built", "built by 0")
	c.mustRefuse(t, "pkg create bad --env foreign --src "+contents("echo no good; exit 1"), "no good", "500")
	c.mustRefuse(t, "pkg create idle --env foreign --src "+contents("true"), "wrote nothing")

	c.createEnvironment(t, "other", `{runtime: {image: fission/python-env}}`)
	c.mustRefuse(t, "pkg create none --env other --src "+source, "has no builder", "--builder IMAGE")
	c.run(t, "env", "update", "other", "--builder", "debian:bookworm-slim")
	c.awaitOutput(t, "pkg info none", "the builder image has no /builder")
	c.run(t, "env", "update", "other", "--builder", "acme/absent-builder")
	c.awaitOutput(t, "pkg info none", `cannot pull the image "acme/absent-builder`)

	// A builder pod goes when it is stuck, when it is out of date, and with its environment.
	c.empty(t)
	eventually(t, func() error {
		left := c.mustKubectl(t, "", "get", "pods", "-n", c.namespace, "-l", "fission.io/role=builder", "-o", "name")
		if left != "" {
			return errors.New("still there: " + left)
		}
		return nil
	})
}

func TestKindASourceEditedByKubectlIsBuilt(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.run(t, "env", "create", "binary", "--poolsize", "0")
	c.run(t, "pkg", "create", "edited", "--env", "binary", "--src", shellProject(t, "unused", "true"))
	c.mustKubectl(t, "", "patch", "package", "edited", "-n", c.namespace, "--type", "merge",
		"-p", `{"spec": {"buildcmd": "expr 6 \\* 700; cp -r . $DEPLOY_PKG"}}`)
	c.awaitOutput(t, "pkg info edited", "4200")
}
