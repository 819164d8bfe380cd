package agent

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestNodeLoads(t *testing.T) {
	const (
		handler  = "async () => ({ status: 200, body: 'ok' })"
		commonJS = "module.exports = " + handler
		esModule = "export default " + handler
		named    = "exports.run = " + handler
		broken   = "throw new Error('the wrong file')"
		importer = "module.exports = require('./lib/sibling')"
	)
	newRig(t, api.Node).runLoadCases(t, []loadCase{
		{name: "CommonJS", code: file("hello.js", commonJS)},
		{name: "no file name", code: file("", commonJS)},
		{name: "BOM and CRLF", code: file("hello.js", "\uFEFF// saved on Windows\r\n"+commonJS+"\r\n")},
		{name: "mjs", code: file("hello.mjs", esModule)},
		{name: "top-level await", code: file("hello.mjs", "await 1\n"+esModule)},
		{name: "module-type package", code: zipped(files{
			"package.json": `{"type":"module"}`, "a.js": "export { default } from './lib/b.js'", "lib/b.js": esModule,
		})},
		{name: "named ES export", code: zipped(files{"a.mjs": "export const run = " + handler}), entrypoint: "a.run"},
		{name: "a single file ignores the file part", code: file("hello.js", named), entrypoint: "other.run"},
		{name: "flat zip", code: zipped(files{"hello.js": importer, "lib/sibling.js": commonJS})},
		{name: "top folder", code: zipped(files{"app/hello.js": importer, "app/lib/sibling.js": commonJS}),
			entrypoint: "hello"},
		{name: "top folder named as in Fission", code: zipped(files{"app/hello.js": named}), entrypoint: "app/hello.run"},
		{name: "entrypoint with extension", code: zipped(files{"a.js": broken, "b.js": commonJS}), entrypoint: "b.js"},
		{name: "main of package.json",
			code: zipped(files{"package.json": `{"main":"src/b"}`, "index.js": broken, "a.js": broken, "src/b.js": commonJS})},
		{name: "index", code: zipped(files{"a.js": broken, "index.js": commonJS})},

		{name: "wrong file", code: zipped(files{"app/a.js": commonJS, "app/lib/b.js": commonJS}), entrypoint: "helo",
			failure: []string{"helo.js", "a.js, lib/b.js"}},
		{name: "wrong export", code: zipped(files{"a.js": named}), entrypoint: "a.rnu", failure: []string{`"rnu"`, "a.run"}},
		{name: "no export", code: file("a.js", "1"), failure: []string{"a.js", "module.exports"}},
		{name: "syntax error", code: file("a.js", "\n\nlet = = 1"), failure: []string{"a.js:3", "SyntaxError"}},
		{name: "syntax error in an ES module", code: file("a.mjs", "\n\nexport default = 1"),
			failure: []string{"a.mjs:3", "SyntaxError"}},
		{name: "syntax error in an imported module", code: zipped(files{
			"a.mjs": "import './lib/b.mjs'", "lib/b.mjs": "\nlet = = 1",
		}), failure: []string{"lib/b.mjs:2", "SyntaxError"}},
		{name: "missing require", code: file("a.js", "\nrequire('left-out')"),
			failure: []string{"a.js:2", "left-out", "package.json"}},
		{name: "missing import", code: file("a.mjs", "\nimport x from 'left-out'"), failure: []string{"a.mjs:2", "left-out"}},
		{name: "UTF-16", code: zipped(files{"a.js": importer, "lib/sibling.js": "\xff\xfe1\x00"}),
			failure: []string{"lib/sibling.js is saved as UTF-16"}},
		{name: "throw", code: file("a.js", "\n"+broken), failure: []string{"a.js:2", "the wrong file"}},
		{name: "exit", code: file("a.js", "console.log('no config'); process.exit(4)"),
			failure: []string{"exited with code 4", "no config"}},
	})
}

func TestNodeAnswers(t *testing.T) {
	r := newRig(t, api.Node)
	function := r.mustLoad(t, testdata(t, "answers.js"))
	function.call(t, "GET /text", nil).want(t, 201, "héllo").wantHeader(t, "Content-Type", "text/html; charset=utf-8")
	function.call(t, "GET /json", nil).want(t, 200, `{"a":[1]}`).wantHeader(t, "Set-Cookie", "a=1", "b=2")
	function.call(t, "GET /bytes", nil).want(t, 200, "\x00\xff").wantHeader(t, "Content-Type", "application/octet-stream")
	function.call(t, "GET /empty", nil).want(t, 204, "")
	function.call(t, "GET /readable", nil).want(t, 200, "ab")
	function.call(t, "GET /express", nil).want(t, 202, `"sent"`).wantHeader(t, "Set-Cookie", "id=a%20b; Path=/; HttpOnly")
	function.call(t, "GET /later", nil).want(t, 200, "later")
	function.call(t, "GET /redirect", nil).want(t, 302, "Found").wantHeader(t, "Location", "/a%20b")
	function.call(t, "GET /query?a=1&a=2&b=x%20y", nil).want(t, 200, `{"a":["1","2"],"b":"x y"}`)
	function.call(t, "GET /text", nil, "Connection", "Upgrade", "Upgrade", "h2c").want(t, 201, "héllo")
	wantText(t, function.call(t, "GET /nothing", nil).want(t, 500, "Internal server error").cause, "returned undefined")
	wantText(t, function.call(t, "GET /badStatus", nil).want(t, 500, "Internal server error").cause, "Invalid status code")
	function.call(t, "GET /stray", nil).want(t, 200, "")
	r.awaitLog(t, "a stray error")
	function.call(t, "GET /text", nil).want(t, 201, "héllo")

	callback := r.mustLoad(t, file("a.js", `module.exports = (context, callback) => {
		if (context.request.query.fail) throw new Error('at once');
		setImmediate(callback, 418, 'tea', { 'X-Pot': 1 });
	}`))
	callback.call(t, "GET /", nil).want(t, 418, "tea").wantHeader(t, "X-Pot", "1")
	wantText(t, callback.call(t, "GET /?fail=1", nil).want(t, 500, "Internal server error").cause, "at once", "a.js:2")
}

func TestNodeParsesBodies(t *testing.T) {
	function := newRig(t, api.Node).mustLoad(t,
		file("a.js", "module.exports = ({ request }) => ({ status: 200, body: [request.body] })"))
	for _, c := range []struct{ mediaType, body, want string }{
		{"application/json", `{"a":1}`, `[{"a":1}]`},
		{"Application/JSON; charset=UTF-8", "\uFEFF[1]", `[[1]]`},
		{"application/json", "", `[{}]`},
		{"application/x-www-form-urlencoded", "a=1&b=x+y", `[{"a":"1","b":"x y"}]`},
		{"text/plain; charset=iso-8859-1", "\xe9", `["é"]`},
		{"application/octet-stream", "\x01", `[{"type":"Buffer","data":[1]}]`},
		{"image/png", "unread", `[{}]`},
	} {
		function.call(t, "POST /", strings.NewReader(c.body), "Content-Type", c.mediaType).want(t, 200, c.want)
	}
	if got := function.call(t, "POST /", strings.NewReader("{"), "Content-Type",
		"application/json"); got.StatusCode != http.StatusBadRequest {
		t.Errorf("broken JSON got %d %s", got.StatusCode, got.text)
	}
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = io.WriteString(writer, "small")
	_ = writer.Close()
	function.call(t, "POST /", &packed, "Content-Type", "text/plain", "Content-Encoding", "gzip").want(t, 200, `["small"]`)
}

func TestNodeHandsWebSocketsToThePackagesWs(t *testing.T) {
	// This much of "ws" is what the runtime uses.
	const ws = `exports.Server = class {
		clients = new Set();
		handleUpgrade(request, socket, head, done) {
			socket.write('HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n');
			this.clients.add(socket);
			done(socket);
		}
	}`
	const handler = "module.exports = (ws, clients) => ws.on('data', (data) => ws.write(`${clients.size} ${data}`))"
	r, upgrade := newRig(t, api.Node), []string{"Connection", "Upgrade", "Upgrade", "websocket"}
	response, err := r.mustLoad(t, zipped(files{"a.js": handler, "node_modules/ws/index.js": ws})).open("GET /",
		nil, upgrade...)
	if err != nil || response.StatusCode != http.StatusSwitchingProtocols {
		t.Fatalf("got %v, %v", response, err)
	}
	defer response.Body.Close()
	_, _ = io.WriteString(response.Body.(io.Writer), "ping\n")
	if echo, err := bufio.NewReader(response.Body).ReadString('\n'); echo != "1 ping\n" {
		t.Errorf("got %q, %v", echo, err)
	}
	unusual := r.mustLoad(t, file("a.js", "module.exports = (peer, all) => {}"))
	wantText(t, unusual.call(t, "GET /", nil, upgrade...).cause, `"ws"`, "(ws, clients)", "package.json")
}
