package e2e

import (
	"fmt"
	"net"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestRunLocalServesEachSaveUntilItIsEnded(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := fmt.Sprint(free.Addr().(*net.TCPAddr).Port)
	free.Close()
	file := writeFile(t, "hello.js", answering("one"))
	run := startPiped(t, c.command("fn", "run-local", file, "--watch", "--debug-port", port))
	run.await(t, `(?s)attach to .* at 127.0.0.1:`+port+`.*✓ deployed`)
	path := regexp.MustCompile(`/hello-local-\w+`).FindString(c.run(t, "route", "list"))
	c.mustAnswer(t, path, "one")
	save(t, file, answering("two"))
	run.await(t, `✓ deployed`)
	c.mustAnswer(t, path, "two")
	run.end(t, syscall.SIGTERM)
	if left := c.run(t, "fn", "list") + c.run(t, "pkg", "list"); strings.Contains(left, "hello") {
		t.Errorf("left:\n%s", left)
	}
}
