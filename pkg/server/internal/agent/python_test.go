package agent

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
)

func needFlask(t testing.TB) {
	t.Helper()
	if exec.Command("python3", "-c", "import flask").Run() != nil {
		prereq.Missing(t, "python3 has no Flask")
	}
}

// withoutFlask makes python3 an interpreter that has no libraries.
func withoutFlask(t *testing.T) {
	t.Helper()
	prereq.Programs(t, "python3")
	dir := t.TempDir()
	if output, err := exec.Command("python3", "-m", "venv", "--without-pip", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))
}

func TestPythonLoads(t *testing.T) {
	const (
		main     = "def main():\n    return 'ok'\n"
		run      = "def run():\n    return 'ok'\n"
		importer = "from sibling import main"
	)
	newRig(t, api.Python).runLoadCases(t, []loadCase{
		{name: "single file", code: file("hello.py", main)},
		{name: "no file name", code: file("", main)},
		{name: "BOM and CRLF", code: file("my hello.py", "\uFEFFdef main():\r\n    return 'ok'\r\n")},
		{name: "named like a standard module",
			code: file("json.py", "import json\ndef main():\n    return json.loads('\"ok\"')")},
		{name: "a single file ignores the module", code: file("hello.py", run), entrypoint: "other.run"},
		{name: "asynchronous", code: file("hello.py", "async "+main)},
		{name: "reconfigures its output",
			code: file("hello.py", "import sys\nsys.stdout.reconfigure(encoding='utf-8')\n"+main)},
		{name: "flat zip", code: zipped(files{"main.py": importer, "sibling.py": main})},
		{name: "top folder", code: zipped(files{"app/hello.py": importer, "app/sibling.py": main}), entrypoint: "hello.main"},
		{name: "top folder as a package", code: zipped(
			files{"app/__init__.py": "", "app/a.py": "from .b import run", "app/b.py": run}), entrypoint: "app.a.run"},
		{name: "a single word is a function", code: zipped(files{"main.py": run, "other.py": ""}), entrypoint: "run"},
		{name: "the only module", code: zipped(files{"hello.py": main, "data.txt": ""})},
		{name: "entry named like a standard module", code: zipped(files{"email.py": importer, "sibling.py": main}),
			entrypoint: "email.main"},
		{name: "siblings named like the runtime's files",
			code: zipped(files{"main.py": "from server import main", "server.py": main})},

		{name: "wrong module", code: zipped(files{"app/a.py": main, "app/lib/b.py": main}), entrypoint: "helo.main",
			failure: []string{"helo.py", "a.py, lib/b.py"}},
		{name: "wrong function", code: zipped(files{"a.py": run}), entrypoint: "a.rnu", failure: []string{`"rnu"`, "a.run"}},
		{name: "arguments", code: file("a.py", "\ndef main(a, b, c, d): pass"), failure: []string{"a.py:2", "main(request)"}},
		{name: "syntax error", code: file("a.py", "\n\ndef main(:"), failure: []string{`"a.py", line 3`, "SyntaxError"}},
		{name: "syntax error in a sibling", code: zipped(files{"main.py": importer, "sibling.py": "\n1 +"}),
			failure: []string{`"sibling.py", line 2`, "SyntaxError"}},
		{name: "missing import", code: file("a.py", "\nimport left_out"),
			failure: []string{`"a.py", line 2`, "left_out", "requirements.txt"}},
		{name: "UTF-16", code: zipped(files{"main.py": importer, "sibling.py": "\xff\xfe1\x00"}),
			failure: []string{"sibling.py is saved as UTF-16"}},
		{name: "exit", code: file("a.py", "raise SystemExit('no config')"),
			failure: []string{"exited with code 1", "no config"}},
	})
}

func TestPythonResultsMeanTheSameWithoutFlask(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T){
		"Flask": func(t *testing.T) { needFlask(t) }, "plain": withoutFlask,
	} {
		t.Run(name, func(t *testing.T) {
			prepare(t)
			r := newRig(t, api.Python)
			returning := func(result string) answer {
				return r.mustLoad(t, file("a.py", "def main():\n    return "+result)).call(t, "PATCH /any//path", nil)
			}
			returning("'héllo'").want(t, 200, "héllo").wantHeader(t, "Content-Type", "text/html; charset=utf-8")
			returning(`b'\xff', 201`).want(t, 201, "\xff")
			returning("{'b': [1], 'a': None}").want(t, 200, `{"a":null,"b":[1]}`+"\n").wantHeader(t, "Content-Type",
				"application/json")
			returning("'a', {'Content-Type': 'text/csv'}").want(t, 200, "a").wantHeader(t, "Content-Type", "text/csv")
			returning("'a', 404, [('X-A', 1), ('X-A', 2)]").want(t, 404, "a").wantHeader(t, "X-A", "1", "2")
			returning("'dropped', 204").want(t, 204, "")
			returning("(part for part in ['a', '', b'b'])").want(t, 200, "ab")
			wantText(t, returning("None").want(t, 500, "Internal server error").cause, "None")
			returning(`'a', {'X-A': 'b\r\nX-Forged: c'}`).want(t, 500, "Internal server error").wantHeader(t, "X-Forged")
		})
	}
}

func TestPythonRunsInARealFlaskRequest(t *testing.T) {
	needFlask(t)
	r := newRig(t, api.Python)
	function := r.mustLoad(t, file("a.py", `
from flask import abort, current_app, jsonify, request
current_app.logger.info("imported")
def main():
    if request.path == "/gone":
        abort(410)
    return jsonify([request.method, request.path, request.args.getlist("a"), request.get_json(silent=True),
        request.headers.get("X-Fission-Params-Id")])
`))
	function.call(t, "PUT /%C3%A9?a=1&a=x%20y", strings.NewReader("[1]"), "Content-Type", "application/json",
		"X-Fission-Params-Id", "7").
		want(t, 200, `["PUT","/\u00e9",["1","x y"],[1],"7"]`+"\n")
	function.call(t, "OPTIONS /", nil, "X_Fission_Params_Id", "forged").want(t, 200, `["OPTIONS","/",[],null,null]`+"\n")
	if got := function.call(t, "GET /gone", nil); got.StatusCode != http.StatusGone {
		t.Errorf("abort(410) gave %d", got.StatusCode)
	}
	r.awaitLog(t, "imported")
}

// markedFlask is as much of Flask as the runtime uses.
const markedFlask = `
import collections, contextlib, logging, types
mark = "marked"
class Flask:
    app_context = contextlib.nullcontext
    def __init__(self, *_, **__):
        self.config, self.logger, self.url_map = {}, logging.getLogger(), types.SimpleNamespace(add=id)
    def url_rule_class(self, *_, **__): pass
    def __call__(self, environ, start_response):
        start_response("200 OK", [])
        return [str(self.dispatch_request()).encode()]
request = types.SimpleNamespace(method="GET", environ=collections.defaultdict(list))
`

func TestAPackagesOwnFlaskWins(t *testing.T) {
	needFlask(t)
	r := newRig(t, api.Python)
	r.awaitSpare(t)
	code := zipped(files{"main.py": "import flask\ndef main(): return flask.mark", "flask/__init__.py": markedFlask})
	r.mustLoad(t, code).call(t, "GET /", nil).want(t, 200, "marked")
}

func TestFlaskIsSuppliedOnlyWhenItIsNeeded(t *testing.T) {
	withoutFlask(t)
	const importer = "def main():\n    import flask\n    return flask.mark"
	_, err := newRig(t, api.Python).tryLoad(t, file("a.py", "import flask"))
	if err == nil {
		t.Fatal("a function without its Flask loaded")
	}
	wantText(t, err.Error(), `"a.py", line 1`, "requirements.txt", "pip is not at hand")

	var opened atomic.Int32
	r := newRig(t, api.Python, func(config *Config, _ *api.Environment) {
		config.OpenArchive = func(_ context.Context, archive api.Archive) (string, error) {
			if strings.HasPrefix(archive.URL, "fission://flask/") {
				opened.Add(1)
			}
			path := filepath.Join(t.TempDir(), "flask.zip")
			return path, os.WriteFile(path, zipped(files{"flask/__init__.py": markedFlask}).Literal, 0o600)
		}
	})
	r.mustLoad(t, file("a.py", "def main(): return 'plain'")).call(t, "GET /", nil).want(t, 200, "plain")
	if opened.Load() != 0 {
		t.Error("Flask was fetched for a function that does not use it")
	}
	for range 2 {
		r.mustLoad(t, file("a.py", importer)).call(t, "GET /", nil).want(t, 200, "marked")
		r.awaitSpare(t)
	}
	if opened.Load() != 1 {
		t.Errorf("Flask was fetched %d times", opened.Load())
	}
}
