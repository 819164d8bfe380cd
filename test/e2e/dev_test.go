package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// running is a command that goes on until it is ended, with all that it has printed.
type running struct {
	cmd *exec.Cmd

	mu      sync.Mutex
	printed strings.Builder
	awaited int
}

func (r *running) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.printed.Write(text)
}

func (r *running) start(tb testing.TB) *running {
	tb.Helper()
	if err := r.cmd.Start(); err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		_ = r.cmd.Process.Kill()
		_ = r.cmd.Wait()
	})
	return r
}

func startPiped(tb testing.TB, cmd *exec.Cmd) *running {
	r := &running{cmd: cmd}
	cmd.Stdout, cmd.Stderr = r, r
	return r.start(tb)
}

// await waits for a pattern in what was printed after the last one.
func (r *running) await(tb testing.TB, pattern string) {
	tb.Helper()
	eventually(tb, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		found := regexp.MustCompile(pattern).FindStringIndex(r.printed.String()[r.awaited:])
		if found == nil {
			return fmt.Errorf("no %q after byte %d of:\n%s", pattern, r.awaited, &r.printed)
		}
		r.awaited += found[1]
		return nil
	})
}

// end sends a signal, unless that is nil, and expects a clean exit.
func (r *running) end(tb testing.TB, signal os.Signal) {
	tb.Helper()
	if signal != nil {
		_ = r.cmd.Process.Signal(signal)
	}
	if err := r.cmd.Wait(); err != nil {
		tb.Fatal(err)
	}
}

func answering(word string) string {
	return fmt.Sprintf("module.exports = async () => {\n  console.log('saying %[1]s');\n"+
		"  return {status: 200, body: '%[1]s'};\n};\n", word)
}

func TestDevOnAFile(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		file, path := writeFile(t, "hello.js", "module.exports = ("), "/"+c.namespace
		dev := startPiped(t, c.command("dev", file, "--url", path))
		dev.await(t, `✗ not deployed; save again(.*\n)*.*SyntaxError`)
		save(t, file, answering("one"))
		dev.await(t, `✓ deployed hello.*\n\n  hello  `+regexp.QuoteMeta(c.routerURL+path))
		c.mustAnswer(t, path+"/below", "one")
		dev.await(t, `(?s)saying one.*POST /\S+/below 200|POST /\S+/below 200.*saying one`)

		load := probe(t, c.routerURL+path)
		save(t, file, "\n\nmodule.exports = nothing;\n")
		dev.await(t, `✗ not deployed; the last good code is still serving(.*\n)*.*hello.js:3`)
		c.mustAnswer(t, path, "one")
		c.run(t, "fn", "update", "hello", "--fntimeout", "7")
		save(t, file, answering("two"))
		dev.await(t, `✓ deployed hello`)
		c.mustAnswer(t, path, "two")
		load.finish(t)

		dev.end(t, syscall.SIGTERM)
		if text := dev.printed.String(); strings.Contains(text, "\x1b") || strings.Contains(text, "quit") {
			t.Errorf("a pipe got what is for terminals:\n%q", text)
		}
		if listed := c.run(t, "fn", "list", "-o", "yaml"); !strings.Contains(listed, "functionTimeout: 7") {
			t.Errorf("a setting was lost:\n%s", listed)
		}
		c.run(t, "fn", "delete", "hello")
		if left := c.run(t, "pkg", "list") + c.run(t, "route", "list"); strings.Contains(left, "hello") {
			t.Errorf("left behind:\n%s", left)
		}

		c.run(t, "fn", "create", "hello", "--code", file)
		if _, err := c.try("dev", file); err == nil || !strings.Contains(err.Error(), "--name hello") {
			t.Errorf("another's function was not refused: %v", err)
		}
	})
}

// A build that succeeds says nothing of whether its result loads.
func TestDevOnAFolderThatIsBuilt(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "npm")
		c.createNodeEnvironment(t)
		folder, path := filepath.Join(t.TempDir(), "built"), "/"+c.namespace
		save(t, filepath.Join(folder, "package.json"), `{"dependencies": {"words": "file:words"}}`)
		save(t, filepath.Join(folder, "words", "package.json"), `{"name": "words", "version": "1.0.0"}`)
		save(t, filepath.Join(folder, "words", "index.js"), answering("one"))
		save(t, filepath.Join(folder, "index.js"), "module.exports = require('words');\n")
		dev := startPiped(t, c.command("dev", folder, "--url", path))
		dev.await(t, `✓ deployed built`)
		c.mustAnswer(t, path, "one")
		save(t, filepath.Join(folder, "index.js"), "module.exports = require('./lib/later');\n")
		dev.await(t, `still serving(.*\n)*.*Cannot find module './lib/later'`)
		c.mustAnswer(t, path, "one")
		save(t, filepath.Join(folder, "lib", "later.js"), answering("two"))
		dev.await(t, `✓ deployed built`)
		c.mustAnswer(t, path, "two")
		dev.end(t, os.Interrupt)
		if packages := c.run(t, "pkg", "list"); strings.Count(packages, "succeeded") != 1 {
			t.Errorf("want one package, built:\n%s", packages)
		}
	})
}

func TestDevInATerminal(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node")
	project := filepath.Join(t.TempDir(), "greeter")
	c.run(t, "new", project)
	begin := func() (*running, io.Writer, func()) {
		cmd := c.command("dev", project)
		cmd.Env = append(cmd.Env, "FISSION_DRIVER=embedded", "FISSION_PORT=0")
		dev, keys, restored := inTerminal(t, cmd)
		dev.await(t, `(?s)http://127.0.0.1:\d+/greeter.*quit`)
		return dev, keys, restored
	}

	dev, keys, restored := begin() // There is no cluster yet.
	fmt.Fprint(keys, "t")
	dev.await(t, `Hello, world!`)
	save(t, filepath.Join(project, "src", "index.js"), answering(`\x1b]0;title\x07`))
	dev.await(t, `deployed greeter`)
	fmt.Fprint(keys, "\r")
	dev.await(t, `saying ␛]0;title␇`)
	fmt.Fprint(keys, "c")
	dev.await(t, `(?s)\x1b\[2J.*quit`)

	c.run(t, "down")
	dev.await(t, `lost the cluster`)
	c.run(t, "up")
	dev.await(t, `up to date`)
	fmt.Fprint(keys, "q")
	dev.end(t, nil)
	restored()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		dev, _, restored := begin()
		dev.end(t, signal)
		restored()
	}
}
