package e2e

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// supervise runs "up --foreground" as systemd would, and returns once that has said that it is ready.
func supervise(t *testing.T, c *cluster, flags ...string) (server *exec.Cmd, log string) {
	t.Helper()
	folder, err := os.MkdirTemp(scratch, "")
	must(t, err)
	notices, err := net.ListenPacket("unixgram", filepath.Join(folder, "notify"))
	must(t, err)
	defer notices.Close()
	output, err := os.Create(filepath.Join(folder, "log"))
	must(t, err)
	defer output.Close()
	server = c.command(append([]string{"up", "--foreground"}, flags...)...)
	server.Env = append(server.Env, "NOTIFY_SOCKET="+notices.LocalAddr().String())
	server.Stderr = output
	must(t, server.Start())
	must(t, notices.SetDeadline(time.Now().Add(patience)))
	notice := make([]byte, 64)
	if size, _, err := notices.ReadFrom(notice); err != nil || string(notice[:size]) != "READY=1" {
		t.Fatalf("the server says %q, %v:\n%s", notice, err, contentOf(t, output.Name()))
	}
	c.routerURL = c.status(t).RouterURL
	return server, output.Name()
}

func TestForeground(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node")
	server, log := supervise(t, c, "--port", "0")
	if status := c.status(t); status.PID != server.Process.Pid || !status.Foreground {
		t.Errorf("the status is %+v", status)
	}
	c.run(t, "up")
	c.mustRefuse(t, "up --max-builds 7", "runs in the foreground")
	c.mustRefuse(t, "up --foreground", "already runs in the foreground")
	c.run(t, "fn", "create", "slow", "--code", writeFile(t, "slow.js", `module.exports = async (context) => {
		console.log('has begun');
		await new Promise((resolve) => setTimeout(resolve, Number(context.request.query.wait ?? 0)));
		return {status: 200, body: 'done ' + process.env.NOTIFY_SOCKET};
	};`))
	before := c.client(t)

	answered := make(chan string, 1)
	go func() { answered <- fmt.Sprint(post(patientClient, c.functionURL("slow")+"?wait=1500", "")) }()
	c.awaitOutput(t, "fn logs slow", "has begun")
	must(t, server.Process.Signal(syscall.SIGTERM))
	if err := server.Wait(); err != nil {
		t.Errorf("after SIGTERM: %v", err)
	}
	if answer := <-answered; answer != "done undefined<nil>" {
		t.Errorf("the request in flight got %q", answer)
	}
	if text := string(contentOf(t, log)); !strings.Contains(text, "serving") || !strings.Contains(text, "stopping") {
		t.Errorf("the log is:\n%s", text)
	}

	// It takes over from a server in the background.
	c.run(t, "up")
	callers := probe(t, c.functionURL("slow"))
	server, _ = supervise(t, c)
	callers.finish(t)
	if _, err := before.Info(t.Context()); err != nil {
		t.Errorf("the API's address or its token has changed: %v", err)
	}
	c.run(t, "down")
	if err := server.Wait(); err != nil {
		t.Errorf("after down: %v", err)
	}

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer taken.Close()
	_, err = c.try("up", "--foreground", "--metrics-address", taken.Addr().String())
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		t.Errorf("a server that cannot start gives %v", err)
	}
	// A change that fails leaves a server with the earlier settings.
	c.run(t, "up")
	c.mustRefuse(t, "up --metrics-address "+taken.Addr().String(), "--metrics-address")
	c.call(t, "slow", "")
}

// standInManager does for one unit what systemd does, since a test cannot have the machine's own.
const standInManager = `#!/bin/sh
echo "$(basename "$0") $*" >>"$HOME/calls"
[ -e "$HOME/no-systemd" ] && { echo "Failed to connect to bus" >&2; exit 1; }
[ "$3" = start ] || exit 0
eval "set -- $(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/$4")"
setsid "$@" >>"$HOME/journal" 2>&1 </dev/null &
until [ -e "$4/embedded/server.json" ]; do kill -0 $! || exit 1; sleep 0.05; done
`

// withStandInManager returns a cluster of an ordinary user, whose units are in a folder of the test's.
func withStandInManager(t *testing.T) (_ *cluster, userHome string) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has systemd")
	}
	program, err := embedded.program()
	must(t, err)
	userHome, err = os.MkdirTemp("", "boot")
	must(t, err)
	c := &cluster{
		driver: embedded.driver, program: filepath.Join(userHome, "as-user"), namespace: "default",
		home:           filepath.Join(userHome, ".fission"),
		extraVariables: []string{"HOME=" + userHome, "XDG_CONFIG_HOME=", "XDG_CACHE_HOME=", "TMPDIR=/tmp"},
	}
	var become string
	if os.Geteuid() == 0 {
		become = "setpriv --reuid=65534 --regid=65534 --clear-groups"
		must(t, os.Chown(userHome, 65534, 65534))
	}
	for name, content := range map[string]string{
		"systemctl": standInManager, "loginctl": standInManager, "my fission": string(contentOf(t, program)),
		"as-user": "#!/bin/sh\nexec " + become + ` "$HOME/my fission" "$@"`,
		"say.sh":  "#!/bin/sh\necho hello",
	} {
		// A child writes it, or another test's fork could hold it open for writing as it is run.
		install := exec.Command("install", "-m", "755", writeFile(t, "file", content), filepath.Join(userHome, name))
		must(t, install.Run())
	}
	t.Cleanup(func() { must(t, errors.Join(c.remove(), os.RemoveAll(userHome))) })
	return c, userHome
}

func TestAtBoot(t *testing.T) {
	t.Parallel()
	c, userHome := withStandInManager(t)
	unit := filepath.Join(userHome, ".config", "systemd", "user", "fission.service")
	wantService := func(installed bool, calls ...string) {
		t.Helper()
		if _, err := os.Stat(unit); (err == nil) != installed || (c.status(t).Service != "") != installed {
			t.Errorf("the unit: %v; the status: %+v", err, c.status(t))
		}
		made := string(contentOf(t, filepath.Join(userHome, "calls")))
		for _, call := range calls {
			if !strings.Contains(made, call) {
				t.Errorf("%q is missing from:\n%s", call, made)
			}
		}
		must(t, os.Truncate(filepath.Join(userHome, "calls"), 0))
	}
	must(t, c.up())
	c.run(t, "fn", "create", "say", "--code", filepath.Join(userHome, "say.sh"))
	callers := probe(t, c.functionURL("say"))

	must(t, os.WriteFile(filepath.Join(userHome, "no-systemd"), nil, 0o644))
	c.mustRefuse(t, "up --at-boot", "needs systemd", "--foreground")
	wantService(false)
	must(t, os.Remove(filepath.Join(userHome, "no-systemd")))

	c.run(t, "up", "--at-boot")
	wantService(true, "enable-linger", "--user --no-ask-password enable fission.service", "start fission.service")
	c.mustRefuse(t, "up --foreground", "--at-boot=false")
	first := c.status(t).PID
	c.run(t, "up")
	if c.status(t).PID != first {
		t.Error("an up that changes nothing restarts the service")
	}
	c.run(t, "up", "--max-builds", "3")
	wantService(true, "start fission.service")
	c.run(t, "up", "--at-boot=false")
	wantService(false, "disable --now fission.service")
	callers.finish(t)

	c.run(t, "up", "--at-boot")
	wantService(true)
	c.run(t, "down")
	wantService(true, "stop fission.service")
	c.run(t, "up")
	wantService(true, "start fission.service")
	c.call(t, "say", "")
	c.run(t, "down", "--delete", "--yes")
	if _, err := os.Stat(unit); err == nil {
		t.Error("the unit outlasts its cluster")
	}
}
