package agent

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func ofKind(kind api.FunctionKind) option {
	return func(load *workload.Load) { load.Function.Spec.Kind = kind }
}

const okServer = "require('http').createServer((request, response) => response.end('ok'))"

func TestNodeTellsAppsFromFunctionsWithoutAKind(t *testing.T) {
	const function = "module.exports = () => 'ok'"
	newRig(t, api.Node).runLoadCases(t, []loadCase{
		{name: "listen", code: file("a.js", okServer+".listen(80)")},
		{name: "listen without a port", code: file("a.js", okServer+".listen(process.env.NO_SUCH_PORT)")},
		{name: "listen later", code: file("a.js", "setTimeout(() => "+okServer+".listen({ port: 80 }), 50)")},
		{name: "exported server", code: file("a.js", "exports.server = "+okServer)},
		{name: "fetch", code: file("a.mjs", "export default { text: 'ok', fetch() { return new Response(this.text) } }")},
		{name: "a function named fetch", code: file("a.js", "exports.fetch = () => 'ok'"), entrypoint: "a.fetch"},
		{name: "Lambda", code: file("a.js", "exports.handler = async event => event.rawPath === '/' && 'ok'")},
		{
			name: "Lambda by its entrypoint", entrypoint: "a.run",
			code: file("a.js", "exports.run = async (event, context) => event.rawPath === '/' && 'ok'"),
		},
		{name: "upper case", code: zipped(files{"HELLO.JS": function})},
		{name: "dots in the name", code: zipped(files{"a.js": "", "a.b.js": function}), entrypoint: "a.b.js"},
		{name: "dots and an export", code: zipped(files{"a.b.js": "exports.c = () => 'ok'"}), entrypoint: "a.b.c"},
		{
			name: "a handler that may be Fission's", code: file("a.js", "exports.handler = (context) => 'ok'"),
			failure: []string{"a.handler", "--kind lambda"},
		},
	})
}

func TestANodeFunctionKeepsAServerOfItsOwn(t *testing.T) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	newRig(t, api.Node).mustLoad(t, file("a.js", fmt.Sprintf(
		"%s.listen(%d, '127.0.0.1'); module.exports = () => fetch('http://127.0.0.1:%[2]d')", okServer, port,
	))).call(t, "GET /", nil).want(t, 200, "ok")
}

func TestNodeStartsAnAppAsItsMainModule(t *testing.T) {
	const other = "require('http').createServer((request, response) => response.end('other'))"
	const asModule = "import { createRequire } from 'module'; const require = createRequire(import.meta.url);\n"
	r := newRig(t, api.Node)
	for _, code := range []api.Archive{
		file("main.js", "if (require.main === module) "+okServer+".listen(80)"),
		file("two.js", other+".listen(9090); "+okServer+".listen(process.env.PORT)"),
		file("again.js", "const first = "+other+".listen(80); first.close(() => "+okServer+".listen(80))"),
		file("forever.mjs", asModule+okServer+".listen(80); await new Promise(() => {})"),
		file("node.js", "module.exports = (request, response) => response.end('ok')"),
		file("web.mjs", "export default (request) => new Response(request.method === 'GET' && 'ok')"),
	} {
		app := r.mustLoad(t, code, ofKind(api.App))
		app.call(t, "GET /", nil).want(t, 200, "ok")
		app.call(t, "GET /", nil, "Connection", "Upgrade", "Upgrade", "h2c").want(t, 200, "ok")
		got := app.call(t, "GET /", nil, "X-Fission-Function-Uid", "another")
		if got.StatusCode != http.StatusMisdirectedRequest {
			t.Errorf("another function's request got %d", got.StatusCode)
		}
	}
	r.awaitLog(t, "The one on port 9090 gets none")
	for want, code := range map[string]api.Archive{
		"neither exports an app nor calls listen()": file("a.js", "setTimeout(() => {}, 50)"),
		"a.mjs:2":     file("a.mjs", "\nexport default = 1"),
		"b.mjs:2":     file("b.mjs", "\nthrow new Error('at once')"),
		"--src":       file("c.mjs", "import 'left-out'"),
		"no database": file("a.js", "setTimeout(() => Promise.reject(new Error('no database')), 10)"),
	} {
		_, err := r.tryLoad(t, code, ofKind(api.App))
		wantText(t, fmt.Sprint(err), want)
	}
	failing := r.mustLoad(t, file("a.js", "module.exports = async (req, res) => { throw Error('no') }"), ofKind(api.App))
	wantText(t, failing.call(t, "GET /", nil).want(t, 500, "Internal server error").cause, "a.js:1")
}

func TestNodeSendsAWebResponseWhole(t *testing.T) {
	const answers = `
		const upstream = require('http').createServer((request, response) => {
			response.writeHead(202, { 'Content-Encoding': 'gzip' }).end(require('zlib').gzipSync('fetched'));
		}).listen(0, '127.0.0.1');
		const answer = (path) => ({
			cookies: () => new Response('é', { status: 403, headers: [['Set-Cookie', 'a=1'], ['Set-Cookie', 'b=2']] }),
			redirect: () => Response.redirect('http://example.com/'),
			fetched: () => fetch('http://127.0.0.1:' + upstream.address().port),
			broken: () => new Response(new ReadableStream({ pull() { throw new Error('no data') } })),
			endless: () => new Response(new ReadableStream({ cancel: () => console.log('cancelled') })),
		})[path.split('/').at(-1)]();`
	r := newRig(t, api.Node)
	for _, function := range []*loaded{
		r.mustLoad(t, file("a.js", answers+"module.exports = ({ request }) => answer(request.path)")),
		r.mustLoad(t, file("a.js", answers+"exports.default = { fetch: ({ url }) => answer(url) }")),
	} {
		cookies := function.call(t, "GET /cookies", nil).want(t, 403, "é")
		cookies.wantHeader(t, "Set-Cookie", "a=1", "b=2")
		cookies.wantHeader(t, "Content-Length", "2")
		unread := strings.NewReader(strings.Repeat("a", 1<<16))
		function.call(t, "POST /redirect", unread).want(t, 302, "").wantHeader(t, "Location", "http://example.com/")
		function.call(t, "GET /fetched", nil).want(t, 202, "fetched")
		wantText(t, function.call(t, "GET /broken", nil).want(t, 500, "Internal server error").cause, "no data")
		endless, err := function.open("GET /endless", nil)
		if err != nil {
			t.Fatal(err)
		}
		endless.Body.Close()
		r.awaitLog(t, "cancelled")
	}
	wrong := r.mustLoad(t, file("a.mjs", "export default { fetch: () => ({ status: 403 }) }"))
	wantText(t, wrong.call(t, "GET /", nil).want(t, 500, "Internal server error").cause, "not a Response")
}

func TestNodeGivesALambdaHandlerTheEventOfItsVersion(t *testing.T) {
	const echo = `exports.handler = (event, context, callback) => setImmediate(callback, null, {
		statusCode: 200,
		body: JSON.stringify({ ...event, id: event.pathParameters.userId, left: context.getRemainingTimeInMillis() > 0 }),
	})`
	r := newRig(t, api.Node)
	for kind, want := range map[api.FunctionKind][]string{
		api.Lambda: {
			`"version":"2.0"`, `"rawPath":"/a%20b"`, `"rawQueryString":"q=1&q=x+y"`, `"queryStringParameters":{"q":"1,x y"}`,
			`"cookies":["a=1","b=2"]`, `"method":"PUT"`, `"content-type":"image/png"`,
		},
		api.LambdaV1: {
			`"path":"/a%20b"`, `"httpMethod":"PUT"`, `"queryStringParameters":{"q":"x y"}`, `"Cookie":"a=1; b=2"`,
			`"multiValueQueryStringParameters":{"q":["1","x y"]}`,
		},
	} {
		event := r.mustLoad(t, file("a.js", echo), ofKind(kind)).call(t, "PUT /a%20b?q=1&q=x+y", strings.NewReader("\xff"),
			"Cookie", "a=1; b=2", "Content-Type", "image/png", "X-Fission-Params-Userid", "é",
			"X-Forwarded-For", "192.0.2.1, 192.0.2.2")
		wantText(t, event.text, want...)
		wantText(t, event.text, `"body":"/w==","isBase64Encoded":true`, `"sourceIp":"192.0.2.2"`, `"id":"é","left":true`)
	}
}

func TestNodeNeverMisreadsALambdaResult(t *testing.T) {
	r := newRig(t, api.Node)
	lambda := file("a.js", "exports.handler = async (event) => JSON.parse(event.body)")
	v2, v1 := r.mustLoad(t, lambda, ofKind(api.Lambda)), r.mustLoad(t, lambda, ofKind(api.LambdaV1))
	returning := func(function *loaded, result string) answer {
		return function.call(t, "POST /", strings.NewReader(result), "Content-Type", "application/json")
	}
	for _, function := range []*loaded{
		v2, v1,
		r.mustLoad(t, file("a.js", "module.exports = async ({ request }) => request.body")),
		r.mustLoad(t, file("a.js", "module.exports = async ({ request }, unused) => request.body")),
	} {
		returning(function, `{"statusCode": 403}`).want(t, 403, "")
		returning(function, `{"statusCode": 201, "body": "AP8=", "isBase64Encoded": true, "cookies": ["c=3"],
			"headers": {"Set-Cookie": "a=1", "Content-Length": 9}, "multiValueHeaders": {"set-cookie": ["a=1", "b=2"]}}`,
		).want(t, 201, "\x00\xff").wantHeader(t, "Set-Cookie", "a=1", "b=2", "c=3")
		wantText(t, returning(function, `{"statusCode": "fine"}`).want(t, 500, "Internal server error").cause, "fine")
	}
	r.awaitLog(t, "set --kind lambda")
	returning(v2, `{"a":1}`).want(t, 200, `{"a":1}`).wantHeader(t, "Content-Type", "application/json")
	wantText(t, returning(v1, `{"a":1}`).cause, "no statusCode")
	wantText(t, returning(v2, `{"statusCode": 200, "body": {}}`).cause, "JSON.stringify")
}
