package agent

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	goruntime "runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
)

// awaitDeath takes a zombie for dead, as reaping an orphan is up to the machine's init.
func awaitDeath(t *testing.T, pids ...string) {
	t.Helper()
	prereq.Programs(t, "ps")
	for _, pid := range pids {
		if _, err := strconv.Atoi(pid); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the end of process "+pid, func() bool {
			state, err := exec.Command("ps", "-o", "stat=", "-p", pid).Output()
			return err != nil || strings.Contains(string(state), "Z")
		})
	}
}

func TestAnExitIsExplainedAndLeavesNothing(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code)
		child := function.call(t, "GET /child", nil).text
		if _, err := function.open("POST /exit", nil); err == nil {
			t.Error("a function that exited answered")
		}
		wantText(t, function.Cause(), "exited with code 3", "last words")
		awaitDeath(t, child)
		if _, err := os.Stat(function.Address); !os.IsNotExist(err) {
			t.Errorf("the socket is left: %v", err)
		}
		killed := r.mustLoad(t, code)
		_ = syscall.Kill(killed.PID, syscall.SIGKILL)
		wantText(t, killed.Cause(), "killed by SIGKILL")
	})
}

func TestStopEndsChildrenThatIgnoreIt(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code)
		child := function.call(t, "GET /child", nil).text
		function.Stop()
		awaitDeath(t, child, strconv.Itoa(function.PID))
	})
}

func TestInstancesDieWithAKilledServer(t *testing.T) {
	if builtin := api.Builtin(os.Getenv("BE_SERVER_OF")); builtin != "" {
		r := newRig(t, builtin, func(config *Config, _ *api.Environment) { config.Dir = os.Getenv("SERVER_DIR") })
		function := r.mustLoad(t, testdata(t, commonCode[builtin]))
		child := function.call(t, "GET /child", nil).text
		// Only Linux can end a process that is too busy to see its control socket close.
		if goruntime.GOOS == "linux" {
			go func() { _, _ = function.open("GET /spin", nil) }()
			r.awaitLog(t, "spinning")
		}
		r.awaitSpare(t)
		fmt.Println(function.PID, child, r.Spares()[0].PID)
		time.Sleep(patience)
	}
	prereq.Programs(t, "node")
	needFlask(t)
	for builtin := range commonCode {
		server := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		server.Env = append(os.Environ(), "BE_SERVER_OF="+string(builtin), "SERVER_DIR="+t.TempDir(), "TMPDIR="+t.TempDir())
		output, err := server.StdoutPipe()
		if err := errors.Join(err, server.Start()); err != nil {
			t.Fatal(err)
		}
		pids, err := bufio.NewReader(output).ReadString('\n')
		_ = server.Process.Kill()
		_ = server.Wait()
		if err != nil {
			t.Fatal(err)
		}
		awaitDeath(t, strings.Fields(pids)...)
	}
}

func TestALoadThatHangsEndsWithItsContext(t *testing.T) {
	for builtin, code := range map[api.Builtin]api.Archive{
		api.Node:   file("a.js", "console.log('connecting'); for (;;);"),
		api.Python: file("a.py", "print('connecting')\nwhile True: pass"),
	} {
		r := newRig(t, builtin)
		ctx, cancel := context.WithCancel(t.Context())
		failed := make(chan error)
		go func() {
			_, err := r.Load(ctx, "id", r.newLoad(code))
			failed <- err
		}()
		r.awaitLog(t, "connecting")
		cancel()
		wantText(t, fmt.Sprint(<-failed), "had not finished loading", "connecting")
	}
}

func TestSparesAreUsedAndReplaced(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		r.awaitSpare(t)
		spare := r.Spares()[0]
		function := r.mustLoad(t, code, variable("MODE", "a"))
		if function.Instance != spare {
			t.Error("the load did not use the spare")
		}
		r.awaitSpare(t)
		dead := r.Spares()[0]
		_ = syscall.Kill(dead.PID, syscall.SIGKILL)
		<-dead.Done()
		r.awaitSpare(t)
		last := r.Spares()[0]
		r.Close()
		<-last.Done()
		function.call(t, "GET /mode", nil).want(t, 200, "a")
		r.mustLoad(t, code, variable("MODE", "b")).call(t, "GET /mode", nil).want(t, 200, "b")
	})
}

func TestAKilledForkerIsReplaced(t *testing.T) {
	if !runtimes.Get(api.Python).Interpreter.Forks {
		t.Skip("Python is not forked on this system")
	}
	r, code := newRig(t, api.Python), file("a.py", "import os\ndef main(): return str(os.getppid())")
	r.awaitSpare(t)
	orphan := r.mustLoad(t, code)
	forker, err := strconv.Atoi(orphan.call(t, "GET /", nil).text)
	if err != nil || forker == os.Getpid() {
		t.Fatalf("the function's parent is %d, %v", forker, err)
	}
	r.awaitSpare(t)
	spare := r.Spares()[0]
	_ = syscall.Kill(forker, syscall.SIGKILL)
	wantText(t, orphan.Cause(), "forked from")
	<-spare.Done()
	if got := r.mustLoad(t, code).call(t, "GET /", nil); got.StatusCode != http.StatusOK {
		t.Errorf("got %d", got.StatusCode)
	}
}

func TestARuntimeThatCannotStartSaysWhy(t *testing.T) {
	for builtin, broken := range map[api.Builtin]corev1.EnvVar{
		api.Node:   {Name: "NODE_OPTIONS", Value: "--no-such-thing"},
		api.Python: {Name: "PYTHONHOME", Value: "/no-such-thing"},
	} {
		r := newRig(t, builtin, func(_ *Config, environment *api.Environment) {
			environment.Spec.Runtime.Container = &corev1.Container{Env: []corev1.EnvVar{broken}}
		})
		eventually(t, "a failure", func() bool {
			_, err := r.Ready()
			return err != nil
		})
		_, err := r.tryLoad(t, file("a", "unused"))
		wantText(t, fmt.Sprint(err), map[api.Builtin]string{api.Node: "--no-such-thing", api.Python: "encodings"}[builtin])
	}
}

func TestALongFolderStillHasSockets(t *testing.T) {
	dir := filepath.Join(t.TempDir(), strings.Repeat("long é ", 20))
	r := newRig(t, api.Node, func(config *Config, _ *api.Environment) { config.Dir = dir })
	function := r.mustLoad(t, file("a.mjs", "export default () => { throw new Error('thrown') }"))
	wantText(t, function.call(t, "GET /", nil).cause, "(a.mjs:1:")
	r.host.Close()
	if _, err := os.Stat(filepath.Dir(function.Address)); !os.IsNotExist(err) {
		t.Errorf("the sockets' folder is left: %v", err)
	}
}

func TestAFloodOfOutputIsCutDown(t *testing.T) {
	const lines, size = 1000, 40_000
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code)
		function.call(t, fmt.Sprintf("GET /flood?lines=%d&size=%d", lines, size), nil).want(t, 200, "done")
		function.Stop()
		logged, total := r.logged(), 0
		for i, line := range logged {
			total += len(line.Text)
			if len(line.Text) > maxLineBytes || i > 0 && !line.Time.After(logged[i-1].Time) {
				t.Fatalf("line %d has %d bytes and the time %v", i, len(line.Text), line.Time)
			}
		}
		allowed := logBurstBytes + logBytesPerSecond*int(time.Since(function.Created).Seconds()+1)
		if total > allowed || total < logBurstBytes/2 {
			t.Errorf("%d bytes were logged, and %d are allowed", total, allowed)
		}
		if total < lines*size && !slices.ContainsFunc(logged, func(line api.LogLine) bool {
			return strings.Contains(line.Text, "dropped")
		}) {
			t.Error("lines were dropped without a word")
		}
	})
}

func BenchmarkColdStart(b *testing.B) {
	for builtin, source := range map[api.Builtin]string{
		api.Node: "module.exports = () => ({ status: 200, body: 'ok' }) //", api.Python: "def main(): return 'ok' #",
	} {
		b.Run(string(builtin), func(b *testing.B) {
			r := newRig(b, builtin)
			for n := 0; b.Loop(); n++ {
				b.StopTimer()
				r.awaitSpare(b)
				b.StartTimer()
				function := r.mustLoad(b, file("hello", source+strconv.Itoa(n)))
				function.call(b, "GET /", nil).want(b, 200, "ok")
				b.StopTimer()
				function.Stop()
				b.StartTimer()
			}
		})
	}
}
