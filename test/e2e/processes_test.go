package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"github.com/creack/pty"

	"fission.local/fission/internal/kube"
)

// journalApp notes in a kept file each process that starts and each request. Its release command waits while the
// file "hold" exists, and its version "crashing" ends soon after it has passed its check.
var journalApp = map[string]string{
	"Procfile": "web: node web.js\nrelease: node release.js\njobs: node jobs.js\n",
	"version":  "1",
	"note.js": `const fs = require('fs');
exports.version = fs.readFileSync('version', 'utf8');
exports.note = (what) => fs.appendFileSync('journal', exports.version + ' ' + what + '\n');`,
	"jobs.js": `const { note } = require('./note'); setInterval(() => note('job'), 50);`,
	"release.js": `const { note, version } = require('./note');
console.log('migrating to ' + version);
(function wait() {
  if (require('fs').existsSync('hold')) return setTimeout(wait, 20);
  note('release');
  process.exitCode = version === 'unmigratable' ? 1 : 0;
})();`,
	"web.js": `const { note, version } = require('./note');
const server = require('http').createServer((request, response) => {
  if (request.url === '/events') return response.write('data: hello\n\n');
  if (request.method === 'POST') note('request');
  response.end(version);
  if (version === 'crashing') setTimeout(process.exit, 50, 1);
});
server.on('upgrade', (request, socket) => {
  const accept = require('crypto').createHash('sha1')
    .update(request.headers['sec-websocket-key'] + '258EAFA5-E914-47DA-95CA-C5AB0DC85B11').digest('base64');
  socket.on('error', () => {}).write('HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n' +
    'Connection: Upgrade\r\nSec-WebSocket-Accept: ' + accept + '\r\n\r\n');
});
server.listen(process.env.PORT);`,
}

// journal is the app with a cluster. Its function is named after the test's namespace.
type journal struct {
	*cluster
	*deployedApp
	t   *testing.T
	dir string
}

func deployJournal(t *testing.T, c *cluster) *journal {
	c.needs(t, "node")
	c.createNodeEnvironment(t)
	j := &journal{cluster: c, t: t, dir: writeProject(t, journalApp)}
	j.deployedApp = c.deployApp(t, j.dir, "--writes", "keep", "--prefix", "/"+c.namespace)
	return j
}

// release is the command that deploys a version, not yet started.
func (j *journal) release(version string, flags ...string) *exec.Cmd {
	save(j.t, filepath.Join(j.dir, "version"), version)
	return j.command(append([]string{"deploy", j.dir, "--name", j.namespace}, flags...)...)
}

func (j *journal) shell(line string) *exec.Cmd { return j.command("run", j.namespace, "--", line) }

// turns lists the versions in the order in which they wrote, and counts the lines of each kind.
func (j *journal) turns() (versions string, counts map[string]int) {
	var order []string
	counts = map[string]int{}
	for line := range strings.Lines(j.run(j.t, "run", j.namespace, "--", "cat", "journal")) {
		version, what, _ := strings.Cut(strings.TrimSpace(line), " ")
		order = append(order, version)
		counts[what]++
	}
	return strings.Join(slices.Compact(order), " "), counts
}

// wantExit waits for a command's end, and for some output before that.
func wantExit(t *testing.T, r *running, code int, pattern string) {
	t.Helper()
	r.await(t, pattern)
	if err := r.cmd.Wait(); r.cmd.ProcessState.ExitCode() != code {
		t.Fatalf("%v: got %v, want the exit code %d", r.cmd.Args[1:], err, code)
	}
}

func TestAnAppWithDataChangesHandsWithoutAFailedRequestUnderLoad(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		j := deployJournal(t, c)
		socket := j.dial(t, "/socket")
		events := j.open(t, "GET /events", nil, "Accept", "text/event-stream")
		callers := probe(t, j.url+"/")
		wantExit(t, startPiped(t, j.release("2")), 0, "migrating to 2")
		if _, _, err := socket.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusGoingAway {
			t.Errorf("the WebSocket got %v", err)
		}
		wantAnswer(t, events, http.StatusOK, "data: hello")
		wantExit(t, startPiped(t, j.release("unmigratable")), 1, "ReleaseFailed")
		wantAnswer(t, j.open(t, "POST /", nil), http.StatusOK, "2")

		// A command that holds the data is ended only if the user says so.
		holder := startPiped(t, j.shell("echo holding; sleep 600"))
		holder.await(t, "holding")
		wantExit(t, startPiped(t, j.release("3", "--force")), 0, "Deployed")
		wantExit(t, holder, 1, "a new version needs the function's data")

		// Requests wait through a migration, and get the old version once the user has given up on that.
		must(t, j.shell("touch hold").Run())
		stuck := startPiped(t, j.release("4"))
		stuck.await(t, "migrating to 4")
		must(t, stuck.cmd.Process.Signal(os.Interrupt))
		wantExit(t, stuck, 130, "")
		answers := callers.finish(t)

		versions, counts := j.turns()
		if answered := answers["1"] + answers["2"] + answers["3"]; versions != "1 2 unmigratable 2 3" ||
			counts["request"] != answered+1 || counts["release"] != 4 || counts["job"] == 0 {
			t.Errorf("the versions wrote in the order %s, with %v, and answered %v", versions, counts, answers)
		}

		must(t, j.shell("rm hold").Run())
		wantExit(t, startPiped(t, j.release("crashing")), 1, `still serves revision \d+ \(StartFailed\)`)
		wantAnswer(t, j.open(t, "GET /", nil), http.StatusOK, "3")
	})
}

func TestRunPassesOnInputSignalsAndATerminal(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		j := deployJournal(t, c)
		input := make([]byte, 3<<20)
		_, _ = rand.Read(input)
		cat := j.shell("cat")
		cat.Stdin = bytes.NewReader(input)
		if output, err := cat.Output(); err != nil || !bytes.Equal(output, input) {
			t.Errorf("cat gave %d bytes of %d, and %v", len(output), len(input), err)
		}

		// Input that the command does not read holds up no signal.
		trapping := j.shell(`trap 'echo caught; exit 9' INT; echo ready; while :; do sleep 1; done`)
		trapping.Stdin = rand.Reader
		trapped := startPiped(t, trapping)
		trapped.await(t, "ready")
		must(t, trapping.Process.Signal(os.Interrupt))
		wantExit(t, trapped, 9, "caught")

		orphan := startPiped(t, j.shell(`trap 'touch ended; exit' TERM; echo ready; while :; do sleep 1; done`))
		orphan.await(t, "ready")
		must(t, orphan.cmd.Process.Kill())
		_ = orphan.cmd.Wait()
		eventually(t, func() error { return j.shell("test -f ended").Run() })

		session, keys, restored := inTerminal(t, j.shell("exec sh"))
		session.await(t, `[$#] `)
		_, _ = io.WriteString(keys, "stty size; echo $TERM; echo $((6*7)) >/dev/tty\n")
		session.await(t, `24 80\s+xterm-256color\s+42`)
		must(t, pty.Setsize(keys.(*os.File), &pty.Winsize{Cols: 100, Rows: 30}))
		_, _ = io.WriteString(keys, `sh -c 'until stty size | grep 100; do sleep 0.1; done; sleep 600'`+"\n")
		session.await(t, "30 100")
		_, _ = io.WriteString(keys, "\x03")
		session.await(t, `\^C`)
		_, _ = io.WriteString(keys, "exit 5\n")
		wantExit(t, session, 5, "")
		restored()
	})
}

// interruptRelease kills something during a migration, and wants the same deploy to work afterwards.
func interruptRelease(t *testing.T, c *cluster, kill func()) {
	j := deployJournal(t, c)
	must(t, os.WriteFile(filepath.Join(j.dir, "hold"), nil, 0o600))
	interrupted := startPiped(t, j.release("2"))
	interrupted.await(t, "migrating to 2")
	kill()
	_ = interrupted.cmd.Process.Kill()
	_ = interrupted.cmd.Wait()
	eventually(t, func() error {
		answer, err := post(patientClient, c.functionURL(c.namespace), "")
		if answer != "1" {
			return errors.Join(fmt.Errorf("version %q answers", answer), err)
		}
		return err
	})
	must(t, os.Remove(filepath.Join(j.dir, "hold")))
	wantExit(t, startPiped(t, j.release("2")), 0, "migrating to 2")
	if versions, counts := j.turns(); versions != "1 2" || counts["release"] != 2 {
		t.Errorf("the versions wrote in the order %s, with %v", versions, counts)
	}
}

func TestADeployThatAKillInterruptsCanBeRunAgain(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	interruptRelease(t, c, func() {
		must(t, syscall.Kill(c.status(t).PID, syscall.SIGKILL))
		eventually(t, func() error { return c.up() })
	})
}

func TestKindADeployThatAKilledExecutorInterruptsCanBeRunAgain(t *testing.T) {
	c := kind.exclusive(t)
	interruptRelease(t, c, func() { c.awaitReady(t, kube.Executor, kill(t, c.componentPods(t, kube.Executor)[0])) })
}
