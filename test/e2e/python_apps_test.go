package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/coder/websocket"
)

// pastBodyLimit is more than the runtime buffers for a function.
const pastBodyLimit = 33 << 20

func TestAFastAPIProjectFromUVRuns(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		dir := writeProject(t, nil)
		uv(t, dir, "init", "--name", "shop", "--vcs", "none")
		uv(t, dir, "add", "--no-sync", "fastapi", "python-multipart")
		main, source := filepath.Join(dir, "main.py"), pythonSample(t, "fastapi_app.py")
		save(t, main, source)
		c.run(t, "env", "create", "python", "--poolsize", "1")
		c.useIndex(t, "python", "pypi", "fastapi", "python-multipart", "uvicorn", "wsproto", "uv", "uv-build")

		app := c.deployApp(t, dir)
		wantParts(t, app.log, "FastAPI", "uv", "Adding uvicorn and wsproto")
		app.checkHTTP(t, pastBodyLimit)
		app.checkWebSocket(t)
		wantAnswer(t, app.open(t, "GET /docs", nil), 200, "'/openapi.json'")
		if body := wantAnswer(t, app.open(t, "GET /fail", nil), 500); strings.Contains(body, "private") {
			t.Errorf("a caller was shown the cause: %s", body)
		}
		_, err := c.try("fn", "test", c.namespace, "--subpath", "/fail")
		wantParts(t, fmt.Sprint(err), `"main.py", line`, "a private cause")

		save(t, main, source+"app.get('/new')(lambda: 'added')\n")
		app = c.deployApp(t, dir, "--prefix", "/"+c.namespace)
		wantParts(t, app.log, "Reusing the dependencies")
		wantAnswer(t, app.open(t, "GET /new", nil), 200, "added")
		wantAnswer(t, app.open(t, "GET /docs", nil), 200, "'/"+c.namespace+"/openapi.json'")
		app.checkHTTP(t, 1000)
		app.checkWebSocket(t)
		c.awaitAppLog(t, "the lifespan has ended")

		save(t, main, strings.Replace(source, "    yield {", "    raise OSError('no database')\n    yield {", 1))
		_, err = c.tryDeployApp(dir, "--prefix", "/"+c.namespace)
		wantParts(t, fmt.Sprint(err), "start-up failed", `"main.py", line 11`, "no database")
		wantAnswer(t, app.open(t, "GET /new", nil), 200, "added")
	})
}

func TestAFlaskAppFactoryRuns(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	app := c.deployApp(t, writeProject(t, map[string]string{
		"shop/__init__.py": pythonSample(t, "flask_factory.py"), "shop/static/a.css": "p {}",
		"requirements.txt": "flask\nflask-sock\n",
	}), "--prefix", "/"+c.namespace)
	app.checkHTTP(t, pastBodyLimit)
	app.checkWebSocket(t)
	wantAnswer(t, app.open(t, "GET /static/a.css", nil), 200, "p {}")
	wantAnswer(t, app.open(t, "GET /fail", nil), 500)
	c.awaitAppLog(t, "a private cause")
}

func TestAProjectFromDjangoAdminRuns(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	parent := writeProject(t, nil)
	uv(t, parent, "tool", "run", "--from", "django", "django-admin", "startproject", "mysite")
	dir := filepath.Join(parent, "mysite")
	app := c.deployApp(t, dir)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "The install worked successfully")
	login := wantAnswer(t, app.open(t, "GET /admin/", nil), 200, "csrfmiddlewaretoken")
	wantAnswer(t, app.open(t, "GET "+regexp.MustCompile(`/static/\S+\.css`).FindString(login), nil), 200, "body {")

	urls := filepath.Join(dir, "mysite", "urls.py")
	save(t, urls, string(contentOf(t, urls))+pythonSample(t, "django_urls.py"))
	c.deployApp(t, dir).checkHTTP(t, 3<<20)
	c.deployApp(t, dir, "--entrypoint", "mysite.asgi:application").open(t, "GET /cookies", nil)
	wantAnswer(t, app.open(t, "GET /admin/", nil), 200, "csrfmiddlewaretoken")
}

func TestAPythonFunctionMayTakeTheRequest(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	app := c.deployApp(t, writeProject(t, map[string]string{"main.py": `
from fastapi import Request, Response

async def main(request: Request):
    if request.method == "PUT":
        return {"got": await request.json(), "a": request.query_params["a"]}
    return ("no", 403) if request.url.path == "/pair" else Response("made", 201)
`}))
	wantAnswer(t, app.open(t, "PUT /any/path?a=b", strings.NewReader("[1]")), 200, `{"got":[1],"a":"b"}`)
	wantAnswer(t, app.open(t, "GET /docs", nil), 201, "made")
	wantAnswer(t, app.open(t, "GET /pair", nil), 500)
	c.awaitAppLog(t, "Return a fastapi.Response")
}

func TestAPythonFunctionMayTakeAWebSocket(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	app := c.deployApp(t, writeProject(t, map[string]string{"main.py": `
def main(ws, clients):
    ws.send(len(clients))
    while not ws.closed and (message := ws.receive()) is not None:
        assert message != "fail", "a private cause"
        for client in clients:
            client.send(message)
    print("gone, leaving", len(clients))
`}))
	wantAnswer(t, app.open(t, "GET /", nil), 426)
	first := app.dial(t, "/")
	wantMessage(t, first, "1")
	second := app.dial(t, "/")
	wantMessage(t, second, "2")
	must(t, first.Write(t.Context(), websocket.MessageBinary, []byte("\xff")))
	wantMessage(t, first, "\xff")
	wantMessage(t, second, "\xff")
	must(t, first.Close(websocket.StatusNormalClosure, ""))
	c.awaitAppLog(t, "gone, leaving 1")
	must(t, second.Write(t.Context(), websocket.MessageText, []byte("fail")))
	if _, _, err := second.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusInternalError {
		t.Errorf("a function that failed ended its WebSocket with %v", err)
	}
	c.awaitAppLog(t, "a private cause")
}

// Mangum, which runs ASGI apps on Lambda, is an independent reader of the event and writer of the result.
func TestMangumWorksWithBothLambdaFormats(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	dir := writeProject(t, map[string]string{"requirements.txt": "mangum\n", "lambda_function.py": `
from mangum import Mangum

async def echo(scope, receive, send):
    cookie = dict(scope["headers"])[b"cookie"]
    said = [scope["method"].encode(), scope["path"].encode(), scope["query_string"], cookie, (await receive())["body"]]
    headers = [(b"set-cookie", b"a=1"), (b"set-cookie", b"b=2"), (b"content-type", b"image/png")]
    await send({"type": "http.response.start", "status": 403, "headers": headers})
    await send({"type": "http.response.body", "body": b" ".join(said)})

adapter = Mangum(echo, lifespan="off")

def lambda_handler(event, context):
    return adapter(event, context)
`})
	for _, flags := range [][]string{nil, {"--kind", "lambda-v1"}} {
		app := c.deployApp(t, dir, flags...)
		response := app.open(t, "PUT /a%20b?x=1&x=2", strings.NewReader("\xff"), "Cookie", "c=3; d=4")
		wantAnswer(t, response, 403, "PUT /a b x=1&x=2 c=3; d=4 \xff")
		if len(response.Cookies()) != 2 {
			t.Errorf("%v: got the cookies %v, want two", flags, response.Cookies())
		}
	}
}
