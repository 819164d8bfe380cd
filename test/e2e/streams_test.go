package e2e

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestLargeBodiesReachNodeInEachModuleStyle(t *testing.T) {
	t.Parallel()
	const digest = `({request}) => ({status: 200, body: createHash('sha256')
		.update(Buffer.isBuffer(request.body) ? request.body : JSON.stringify(request.body)).digest('hex')})`
	random := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	bodies := map[string][]byte{
		"application/json": []byte(`["` + strings.Repeat("é", 5<<19) + `"]`), "application/octet-stream": random,
	}
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		const module = "import {createHash} from 'node:crypto'; export default " + digest
		typed := writeFile(t, "index.js", module)
		save(t, filepath.Join(filepath.Dir(typed), "package.json"), `{"type": "module"}`)
		c.run(t, "fn", "create", "common", "--code", writeFile(t, "fn.js",
			"const {createHash} = require('crypto'); module.exports = "+digest))
		c.run(t, "fn", "create", "mjs", "--code", writeFile(t, "fn.mjs", module))
		c.run(t, "fn", "create", "typed", "--deploy", filepath.Dir(typed))
		for _, function := range []string{"common", "mjs", "typed"} {
			for contentType, body := range bodies {
				response, err := patientClient.Post(c.functionURL(function), contentType, bytes.NewReader(body))
				if err != nil {
					t.Fatal(err)
				}
				got, _ := io.ReadAll(response.Body)
				response.Body.Close()
				if string(got) != fmt.Sprintf("%x", sha256.Sum256(body)) {
					t.Errorf("%s, %s: got %s", function, contentType, got)
				}
			}
		}
	})
}

// stepper writes its next event only when a POST tells it to.
const stepper = `
let step;
module.exports = async ({request, response}) => {
	if (request.method === 'POST') return step(), {status: 200};
	response.setHeader('Content-Type', 'text/event-stream');
	for (const event of ['one', 'two']) {
		response.write(event + '\n');
		await new Promise(done => step = done);
	}
	response.end();
};`

func TestEachEventArrivesAsItIsWritten(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "fn", "create", "fn", "--code", writeFile(t, "fn.js", stepper))
		response, err := patientClient.Get(c.functionURL("fn"))
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		events := bufio.NewReader(response.Body)
		for _, want := range []string{"one\n", "two\n"} {
			if got, err := events.ReadString('\n'); got != want {
				t.Fatalf("got %q, %v", got, err)
			}
			c.call(t, "fn", "")
		}
	})
}

// lineSockets is as much of the "ws" package as the runtime uses, with lines in place of frames.
const lineSockets = `exports.Server = class {
	clients = new Set();
	handleUpgrade(request, socket, head, done) {
		socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
		done(socket.on('end', () => socket.destroy()));
	}
}`

func TestAWebSocketOutlastsTheIdleTimeout(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(sleeper, "--idletimeout", "1", "--fntimeout", "3")
		folder := filepath.Dir(writeFile(t, "index.js",
			"const self = Math.random(); module.exports = (ws, clients) => ws.on('data', () => ws.write(self + '\\n'))"))
		save(t, filepath.Join(folder, "node_modules", "ws", "index.js"), lineSockets)
		c.run(t, "fn", "update", "fn", "--deploy", folder)
		request, _ := http.NewRequest(http.MethodGet, c.functionURL("fn"), nil)
		request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
		response, err := http.DefaultTransport.RoundTrip(request)
		if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
			t.Fatalf("got %v, %v", response, err)
		}
		answers := bufio.NewReader(response.Body)
		ask := func() string {
			fmt.Fprintln(response.Body.(io.Writer), "who")
			answer, _ := answers.ReadString('\n')
			return answer
		}
		first := ask()
		time.Sleep(5 * time.Second)
		if second := ask(); first == "" || second != first {
			t.Errorf("first %q answered, and then %q", first, second)
		}
		response.Body.Close()
		c.awaitInstances(t, "fn", 0)
	})
}
