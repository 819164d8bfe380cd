package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/google/go-dap"

	"fission.local/fission/pkg/server/api"
)

// attach sets a breakpoint. What it returns waits until that is reached, and returns how to go on from there.
type attach func(t *testing.T, address, file string, line int) (awaitStop func() (resume func()))

func TestADebuggerStopsAtTheSourcesOwnPathAndTheCallWaits(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		program, file string
		files         map[string]string
		attach        attach
	}{
		"node": {"node", "lib/word.js", map[string]string{
			"index.js":    "module.exports = async () => ({ status: 200, body: require('./lib/word')() });",
			"lib/word.js": "module.exports = () => {\n  const word = 'resumed';\n  return word;\n};",
		}, attachNodeInspect},
		"python": {"python3", "main.py", map[string]string{
			"main.py": "def main():\n    word = 'resumed'\n    return word\n",
		}, attachDAP},
		"go": {"dlv", "main.go", map[string]string{
			"go.mod": "module example.com/shop\n\ngo 1.22\n",
			"main.go": "package main; import \"net/http\"\nfunc Handler(w http.ResponseWriter, _ *http.Request) {\n" +
				"w.Write([]byte(`resumed`))\n}",
		}, attachDelve},
	} {
		t.Run(name, func(t *testing.T) {
			c := embedded.private(t)
			c.needs(t, test.program)
			dir := writeProject(t, test.files)
			c.run(t, "deploy", dir, "--name", "shop")
			c.run(t, "fn", "update", "shop", "--fntimeout", "1")
			dev := startPiped(t, c.command("dev", "--debug", "--name", "shop", dir))
			dev.await(t, `(?s)attach to shop .*deployed`)
			dev.mu.Lock()
			address := regexp.MustCompile(`at (127\.0\.0\.1:\d+)`).FindStringSubmatch(dev.printed.String())[1]
			dev.mu.Unlock()

			awaitStop, answer := test.attach(t, address, filepath.Join(dir, test.file), 3), make(chan string, 1)
			go func() {
				body, err := post(patientClient, c.functionURL("shop"), "")
				answer <- fmt.Sprint(body, " ", err)
			}()
			resume := awaitStop()
			time.Sleep(1500 * time.Millisecond) // Past the function's timeout.
			resume()
			wantText(t, <-answer, "resumed <nil>")

			dev.end(t, os.Interrupt)
			fn, err := api.Of[*api.Function](c.client(t)).Get(t.Context(), "default", "shop")
			if err != nil || fn.Spec.Timeout() != time.Second {
				t.Errorf("after dev has ended, the function is %+v (%v)", fn, err)
			}
		})
	}
}

func startClient(t *testing.T, args ...string) (*running, io.Writer) {
	command := exec.Command(args[0], args[1:]...)
	command.Env = append(os.Environ(), "XDG_CONFIG_HOME="+t.TempDir())
	client, keys, _ := inTerminal(t, command)
	return client, keys
}

func attachNodeInspect(t *testing.T, address, file string, line int) func() func() {
	client, keys := startClient(t, "node", "inspect", address)
	client.await(t, "debug> ")
	fmt.Fprintf(keys, "sb(%q, %d).then(() => console.log('is', 'set'))\r", file, line)
	client.await(t, "is set")
	return func() func() {
		client.await(t, fmt.Sprintf(`break in \S*%s:%d`, regexp.QuoteMeta(file), line))
		return func() { fmt.Fprint(keys, "cont\r") }
	}
}

func attachDelve(t *testing.T, address, file string, line int) func() func() {
	client, keys := startClient(t, "dlv", "connect", address)
	client.await(t, `\(dlv\)`)
	fmt.Fprintf(keys, "break %s:%d\r", file, line)
	client.await(t, "Breakpoint 1 set")
	fmt.Fprint(keys, "continue\r")
	return func() func() {
		client.await(t, fmt.Sprintf(`%s:%d \(hits`, regexp.QuoteMeta(file), line))
		return func() { fmt.Fprint(keys, "continue\r") }
	}
}

// attachDAP speaks the Debug Adapter Protocol, as editors do.
func attachDAP(t *testing.T, address, file string, line int) func() func() {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	reader, sequence := bufio.NewReader(conn), 0
	await := func(pattern string) []byte {
		for {
			message, err := dap.ReadBaseMessage(reader)
			if err != nil {
				t.Fatalf("waiting for %s: %v", pattern, err)
			}
			if regexp.MustCompile(pattern).Match(message) {
				return message
			}
		}
	}
	send := func(command, arguments string) {
		sequence++
		const request = `{"seq": %d, "type": "request", "command": %q, "arguments": %s}`
		if err := dap.WriteBaseMessage(conn, fmt.Appendf(nil, request, sequence, command, arguments)); err != nil {
			t.Fatal(err)
		}
	}
	send("initialize", `{"adapterID": "debugpy", "linesStartAt1": true, "pathFormat": "path"}`)
	await(`"command": "initialize"`)
	send("attach", `{"justMyCode": true}`)
	await(`"event": "initialized"`)
	send("setBreakpoints", fmt.Sprintf(`{"source": {"path": %q}, "breakpoints": [{"line": %d}]}`, file, line))
	await(`"verified": true`)
	send("configurationDone", "{}")
	await(`"command": "configurationDone"`)
	return func() func() {
		var stopped dap.StoppedEvent
		_ = json.Unmarshal(await(`"event": "stopped"`), &stopped)
		thread := fmt.Sprintf(`{"threadId": %d}`, stopped.Body.ThreadId)
		send("stackTrace", thread)
		wantText(t, string(await(`"command": "stackTrace"`)), file)
		return func() { send("continue", thread) }
	}
}
