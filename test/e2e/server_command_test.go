package e2e

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// ownServer is an ordinary program, which knows nothing of functions.
const ownServer = `
const http = require('http'), crypto = require('crypto');
const self = crypto.randomUUID();
let step;
const server = http.createServer(async (request, response) => {
	const hash = crypto.createHash('sha256');
	let body = '';
	for await (const chunk of request) hash.update(chunk), body = chunk.toString();
	if (request.url === '/upload') {
		response.setHeader('Set-Cookie', ['a=1', 'b=2']);
		response.end(hash.digest('hex') + ' from ' + request.headers['x-forwarded-for']);
	} else if (request.url === '/events') {
		response.write('one\n');
		step = () => response.end('two\n');
	} else if (body === 'step') {
		step(), response.end();
	} else if (body === 'exit') {
		process.exit(7);
	} else {
		setTimeout(() => response.end(self), Number(body));
	}
});
server.on('upgrade', (request, socket) => {
	socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
	socket.pipe(socket);
});
server.listen(process.env.PORT);`

func TestACommandsServerStreamsScalesAndIsReplaced(t *testing.T) {
	t.Parallel()
	onEachExecutor(t, func(t *testing.T, c *cluster, create func(string, ...string)) {
		create(ownServer, "--command", "node fn.js")
		url := c.functionURL("fn")

		upload := bytes.Repeat([]byte("larger than a function's limit "), 1<<20+1<<17)
		response, err := patientClient.Post(url+"/upload", "text/plain", bytes.NewReader(upload))
		must(t, err)
		got, _ := io.ReadAll(response.Body)
		response.Body.Close()
		digest, client, _ := strings.Cut(string(got), " from ")
		if cookies := response.Header["Set-Cookie"]; digest != fmt.Sprintf("%x", sha256.Sum256(upload)) ||
			client == "undefined" || strings.Contains(client, ",") || !slices.Equal(cookies, []string{"a=1", "b=2"}) {
			t.Errorf("the upload gave %q and the cookies %q", got, cookies)
		}

		stream, err := patientClient.Get(url + "/events")
		must(t, err)
		events := bufio.NewReader(stream.Body)
		first, _ := events.ReadString('\n')
		c.call(t, "fn", "step")
		if rest, _ := io.ReadAll(events); first != "one\n" || string(rest) != "two\n" {
			t.Errorf("the events were %q and %q", first, rest)
		}
		stream.Body.Close()

		request, _ := http.NewRequest(http.MethodGet, url, nil)
		request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"websocket"}}
		socket, err := http.DefaultTransport.RoundTrip(request)
		if err != nil || socket.StatusCode != http.StatusSwitchingProtocols {
			t.Fatalf("the upgrade gave %v, %v", socket, err)
		}
		fmt.Fprintln(socket.Body.(io.Writer), "echo")
		if echo, err := bufio.NewReader(socket.Body).ReadString('\n'); echo != "echo\n" {
			t.Errorf("the socket answered %q, %v", echo, err)
		}
		socket.Body.Close()

		before := c.call(t, "fn", "0")
		if answer, err := post(patientClient, url, "exit"); err == nil {
			t.Errorf("a server that exited answered %q", answer)
		}
		eventually(t, func() error {
			if after, err := post(patientClient, url, "0"); err != nil || after == before {
				return fmt.Errorf("no new server answers: %q, %w", after, err)
			}
			return nil
		})

		c.run(t, "fn", "update", "fn", "--requestsperpod", "1")
		eventually(t, func() error {
			if servers := c.burst(t, "fn", 3, "1000"); len(servers) < 2 {
				return fmt.Errorf("only these servers answer: %v", servers)
			}
			return nil
		})
	})
}
