package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/testutil/lacking"
)

// checkFixedPorts starts two functions of a server that asks for the ports 3000 and 9090, on all addresses.
func checkFixedPorts(t *testing.T, c *cluster, language string, flags ...string) {
	for _, name := range []string{language + "-a", language + "-b"} {
		c.run(t, append([]string{"fn", "create", name, "--env-var", "NAME=" + name}, flags...)...)
	}
	for _, name := range []string{language + "-a", language + "-b"} {
		// It has called itself twice and its metrics once, and goes on with its listener's address.
		if answer := c.textOf(t, name, ""); !strings.HasPrefix(answer, name+" "+name+" metrics 127.0.0.1 ") {
			t.Errorf("%s answered %q", name, answer)
		}
	}
}

func TestServersWithFixedPortsRunSideBySideOnLoopback(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node", "python3", "go")
	checkFixedPorts(t, c, "node", "--code", "testdata/ports/server.js", "--command", "node server.js")
	checkFixedPorts(t, c, "python", "--code", "testdata/ports/server.py", "--command", "python3 server.py")
	checkFixedPorts(t, c, "go", "--code", "testdata/ports/main.go", "--kind", "app")
}

// A container's default profile refuses pidfd_getfd.
func TestFixedPortsWorkWhereASocketCannotBeCopied(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node", "go")
	must(t, lacking.Calls([]uint32{unix.SYS_PIDFD_GETFD}, func() error { return c.up() }))
	checkFixedPorts(t, c, "node", "--code", "testdata/ports/server.js", "--command", "node server.js")
	checkFixedPorts(t, c, "go", "--code", "testdata/ports/main.go", "--kind", "app")
}

// freeFixedPort is below the ports that instances get, and those that the system hands out.
func freeFixedPort(from int) int {
	for port := from; ; port++ {
		if free, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil && free.Close() == nil {
			return port
		}
	}
}

func TestAFixedPortThatPassesToAnotherFunctionGetsNoMoreRequests(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node")
	must(t, lacking.Calls([]uint32{unix.SYS_SECCOMP}, func() error { return c.up() }))
	// Each waits for the port, and can give it up while it runs on.
	server := writeFile(t, "server.js", `const server = require('http').createServer((request, response) => {
		if (request.url === '/yield') server.close(), setInterval(() => {}, 1000);
		response.setHeader('Connection', 'close').end(process.env.NAME);
	});
	const listen = () => server.listen(process.env.FIXED, '127.0.0.1');
	server.on('error', () => setTimeout(listen, 10)), listen();`)
	port := freeFixedPort(18000)
	create := func(name string) {
		c.run(t, "fn", "create", name, "--code", server, "--command", "node server.js", "--env-var", "NAME="+name,
			"--env-var", fmt.Sprint("FIXED=", port), "--env-var", fmt.Sprint("PORT=", port), "--specializationtimeout", "120")
	}
	create("first")
	c.textOf(t, "first", "/yield")
	create("second")
	if got := c.textOf(t, "second", ""); got != "second" {
		t.Fatalf("the second function answered %q", got)
	}
	answered := make(chan string, 1)
	go func() {
		answer, err := post(patientClient, c.functionURL("first"), "")
		answered <- fmt.Sprint(answer, err)
	}()
	eventually(t, func() error {
		if logs := c.run(t, "fn", "logs", "first"); !strings.Contains(logs, "has stopped listening") {
			return fmt.Errorf("the first function runs on: %s", logs)
		}
		return nil
	})
	c.textOf(t, "second", "/yield")
	if got := <-answered; got != "first<nil>" {
		t.Errorf("a call of the first function gave %q", got)
	}
}

func TestASystemWithNoConfinementSaysSoAndRefusesAnExposedServer(t *testing.T) {
	t.Parallel()
	c := embedded.unstarted(t)
	c.needs(t, "node")
	must(t, lacking.Calls([]uint32{unix.SYS_LANDLOCK_CREATE_RULESET, unix.SYS_SECCOMP}, func() error { return c.up() }))
	if level := c.confinement(t); level != confine.None {
		t.Errorf("the level is %q", level)
	}
	wantParts(t, c.run(t, "doctor"), "! confinement", "Only admins")

	port := freeFixedPort(17000)
	server := writeFile(t, "server.js", `require('http').createServer((_, response) => {
		require('fs').writeFile('new.txt', '', (error) => response.end(error ? 'refused' : 'written'));
	}).listen(process.env.FIXED);`)
	c.run(t, "fn", "create", "fixed", "--code", server, "--command", "node server.js", "--writes", "refuse",
		"--env-var", fmt.Sprint("FIXED=", port), "--env-var", fmt.Sprint("PORT=", port))
	if got := c.textOf(t, "fixed", ""); got != "refused" {
		t.Errorf("a write to the read-only folder was %s", got)
	}

	c.run(t, "secret", "create", "callers", "--from-literal", "ann=key")
	c.run(t, "route", "create", "fixed", "--function", "fixed", "--url", "/fixed", "--api-keys", "callers")
	eventually(t, func() error {
		request, _ := http.NewRequest(http.MethodGet, c.routerURL+"/fixed", nil)
		request.Header.Set("Authorization", "Bearer key")
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if _, _ = io.Copy(io.Discard, response.Body); response.StatusCode < http.StatusInternalServerError {
			return fmt.Errorf("the exposed server answers %s", response.Status)
		}
		if _, err := c.try("fn", "test", "fixed"); !strings.Contains(fmt.Sprint(err), "around its route's checks") {
			return fmt.Errorf("a call gives %w", err)
		}
		return nil
	})
}
