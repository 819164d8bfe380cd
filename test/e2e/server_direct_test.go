package e2e

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
)

// tellingServer says where its request came from, and which trailer that had.
const tellingServer = `
const http = require('http');
const serve = (name) => http.createServer((request, response) => request.resume().on('end', () => {
	if (request.url === '/move') serve('own').listen(process.env.PORT, process.env.ON);
	const near = /127\.0\.0\.1$/.test(request.socket.remoteAddress) ? 'near' : 'far';
	response.end([name, near, request.headers['x-forwarded-proto'], request.trailers.checksum].join(' '));
}));
serve('first').listen(process.env.FIRST ?? process.env.PORT, process.env.ON);`

const trailerHandler = `package main

import (
	"io"
	"net/http"
	"os"
)

func Handler(w http.ResponseWriter, r *http.Request) {
	_, announced := r.Trailer["Checksum"]
	if io.Copy(io.Discard, r.Body); announced {
		io.WriteString(w, r.Trailer.Get("Checksum"))
	}
}

func main() { http.ListenAndServe(":"+os.Getenv("PORT"), http.HandlerFunc(Handler)) }
`

// postWithTrailer returns the body of the answer.
func postWithTrailer(t *testing.T, url string) string {
	t.Helper()
	request, _ := http.NewRequest(http.MethodPost, url, io.MultiReader(strings.NewReader("of unknown length")))
	request.Trailer = http.Header{"Checksum": {"7"}}
	response, err := patientClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	must(t, err)
	return string(answer)
}

func TestRoutersReachACommandsServerWhereverItListens(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.run(t, "env", "create", "node", "--runtime", "node", "--poolsize", "1", "--functions-per-container", "infinite")
		code, everywhere := writeFile(t, "fn.js", tellingServer), "near"
		if c.kubeconfig != "" {
			everywhere = "far"
		}
		for name, s := range map[string]struct{ variables, want string }{
			"everywhere": {"ON=0.0.0.0", everywhere}, "loopback": {"ON=127.0.0.1", "near"},
			"fixed": {"ON=127.0.0.1 FIRST=3000", "near"},
		} {
			c.run(t, "fn", "create", name, "--env", "node", "--code", code, "--command", s.variables+" node fn.js")
			if got := postWithTrailer(t, c.functionURL(name)); got != "first "+s.want+" http 7" {
				t.Errorf("the server on %s answered %q", name, got)
			}
		}
	})
}

func TestTrailersReachFunctionsAndApps(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node", "go")
	c.run(t, "fn", "create", "node", "--code", writeFile(t, "fn.js", tellingServer), "--kind", "app")
	c.run(t, "fn", "create", "go", "--code", writeFile(t, "main.go", trailerHandler), "--kind", "function")
	check := func(name string) {
		if got := postWithTrailer(t, c.functionURL(name)); !strings.HasSuffix(got, "7") {
			t.Errorf("%s answered %q", name, got)
		}
	}
	check("node")
	check("go")
	c.run(t, "fn", "update", "go", "--kind", "app")
	check("go")
}

func TestRequestsFollowAServerThatComesToListenOnItsOwnPort(t *testing.T) {
	t.Parallel()
	c := embedded.shared(t)
	c.needs(t, "node")
	if runtime.GOOS != "linux" {
		t.Skip("only Linux sees a later listener")
	}
	c.run(t, "fn", "create", "late", "--code", writeFile(t, "fn.js", tellingServer), "--command", "FIRST=3000 node fn.js")
	if got := c.textOf(t, "late", "/move"); !strings.HasPrefix(got, "first") {
		t.Fatalf("the first answer is %q", got)
	}
	eventually(t, func() error {
		if got := c.textOf(t, "late", ""); !strings.HasPrefix(got, "own") {
			return fmt.Errorf("the answer is still %q", got)
		}
		return nil
	})
}
