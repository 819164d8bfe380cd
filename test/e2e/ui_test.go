package e2e

import (
	"fmt"
	"io"
	"os/exec"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/term"

	"fission.local/fission/pkg/local"
)

// inTerminal runs the program in a pseudo-terminal of 80 by 24 that answers no query. Restored
// fails the test unless the terminal's modes are as they were.
func inTerminal(t *testing.T, cmd *exec.Cmd) (r *running, keys io.Writer, restored func()) {
	user, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { user.Close(); terminal.Close() })
	_ = pty.Setsize(user, &pty.Winsize{Cols: 80, Rows: 24})
	before, _ := term.GetState(int(terminal.Fd()))
	r = &running{cmd: cmd}
	r.cmd.Env = append(r.cmd.Env, "TERM=xterm-256color", "CI=", "NO_COLOR=")
	r.cmd.Stdin, r.cmd.Stdout, r.cmd.Stderr = terminal, terminal, terminal
	r.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	go func(output io.Writer) { _, _ = io.Copy(output, user) }(r)
	return r.start(t), user, func() {
		if after, _ := term.GetState(int(terminal.Fd())); !reflect.DeepEqual(before, after) {
			t.Error("the terminal was not restored")
		}
	}
}

func TestTheUIShowsAPodLeaveThePoolServeAndGo(t *testing.T) {
	t.Parallel()
	t.Run("Embedded", func(t *testing.T) { driveUI(t, embedded.private(t)) })
	t.Run("Kind", func(t *testing.T) { driveUI(t, kind.shared(t)) })
}

func driveUI(t *testing.T, c *cluster) {
	c.needs(t, "node")
	c.run(t, "fn", "create", "greet", "--code", writeFile(t, "fn.js",
		`module.exports = () => { console.log('\x1b]0;stolen\x07said hi'); return {status: 200, body: 'hi there'} }`))
	stream := startPiped(t, c.command("pods", "--watch", "-o", "json"))
	ui, keys, restored := inTerminal(t, c.command("ui"))
	for _, step := range [][2]string{
		{"", "generic"}, {"2", `greet.*Ready`}, {"t", "hi there"}, {"ql", "said hi"}, {"q1", `specialized +greet`},
		{"/greet\rx", `drain and delete`}, {"y", "Nothing matches"}, {"6", "Stopped"},
	} {
		fmt.Fprint(keys, step[0])
		ui.await(t, step[1])
	}
	stream.await(t, `\{"type":"ADDED","object":\{[^\n]*"role":"specialized"`)
	stream.await(t, `\{"type":"DELETED","object":\{[^\n]*"role":"specialized"`)
	if c.driver == local.Embedded {
		c.run(t, "down")
		ui.await(t, "reconnecting")
		c.run(t, "up")
		ui.await(t, "● live")
		ui.end(t, syscall.SIGTERM)
	} else {
		fmt.Fprint(keys, "q")
		ui.end(t, nil)
	}
	ui.await(t, `\x1b\[\?1049l`)
	restored()
	ui.mu.Lock()
	defer ui.mu.Unlock()
	if strings.Contains(ui.printed.String(), "\x1b]") {
		t.Error("the terminal got a query, or a log line's escape code")
	}
}

func TestOtherCommandsAskTheTerminalNothing(t *testing.T) {
	t.Parallel()
	version, _, _ := inTerminal(t, embedded.unstarted(t).command("version", "--client-only"))
	version.await(t, `\A[^\x1b]*Version`)
	version.end(t, nil)
}
