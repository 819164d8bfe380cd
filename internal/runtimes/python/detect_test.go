package python

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/runtimes/descriptor"
)

type files = map[string]string

func write(t *testing.T, dir string, content files) string {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

const (
	flaskApp   = "from flask import Flask\napp = Flask(__name__)\n"
	fastAPIApp = "import fastapi\napp: fastapi.FastAPI = fastapi.FastAPI(\n)\n"
	factory    = "from flask import Flask\ndef create_app(test_config=None):\n    app = Flask(__name__)\n    return app\n"
	handler    = "def lambda_handler(event, context):\n    return {}\n"
	function   = "def main():\n    return 'ok'\n"
	djangoWSGI = "application = get_wsgi_application()\n"
	djangoASGI = "application = get_asgi_application()\n"
)

func TestDetectFindsTheEntry(t *testing.T) {
	for name, c := range map[string]struct {
		files files
		want  string
	}{
		"Flask":        {files{"hello.py": flaskApp}, "Flask: hello.app app"},
		"BOM and CRLF": {files{"app.py": "\uFEFFapp = Flask(__name__)\r\n"}, "Flask: app.app app"},
		"a factory":    {files{"flaskr/__init__.py": factory, "flaskr/db.py": ""}, "Flask: flaskr.create_app app"},
		"a factory that is called": {
			files{"shop/__init__.py": factory, "run.py": "app = create_app('production')"}, ": run.app app",
		},
		"FastAPI in a package": {files{"app/main.py": fastAPIApp, "seed.py": function}, "FastAPI: app.main.app app"},
		"the src layout":       {files{"src/api/__init__.py": fastAPIApp}, "FastAPI: src.api.app app"},
		"a mounted app":        {files{"main.py": "admin = FastAPI()\napp = FastAPI()\n"}, "FastAPI: main.app app"},
		"an app with a runner": {
			files{"main.py": fastAPIApp + "def main():\n    return uvicorn.run(app)"}, "FastAPI: main.app app",
		},
		"FastAPI's own setting": {
			files{"a.py": fastAPIApp, projectFile: "[tool.fastapi]\nentrypoint = 'b:api'"}, "FastAPI: b:api app",
		},
		"Django": {
			files{"manage.py": function, "site/wsgi.py": djangoWSGI, "site/asgi.py": djangoASGI},
			"Django: site.wsgi.application app",
		},
		"Django with Channels": {
			files{"site/wsgi.py": djangoWSGI, "site/asgi.py": "application = ProtocolTypeRouter({})"},
			"Django: site.asgi.application app",
		},
		"Lambda with its libraries": {
			files{"lambda_function.py": "app = APIGatewayHttpResolver()\n" + handler, "lib/handler.py": handler},
			"AWS Lambda: lambda_function.lambda_handler lambda",
		},
		"a function":            {files{"hello.py": function}, ": hello.main"},
		"main(request)":         {files{"main.py": "async def main(request: Request): return 1"}, ": main.main function"},
		"main(ws, clients)":     {files{"main.py": "def main(ws, clients): ws.close()"}, ": main.main function"},
		"a name with two dots":  {files{"a.b.py": function}, ": main"},
		"a server of its own":   {files{"it's.py": `serve(os.environ["PORT"])`}, `: python3 'it'\''s.py'`},
		"two apps":              {files{"app.py": flaskApp, "main.py": fastAPIApp}, ": | app.app app | main.app app"},
		"a script that prints":  {files{"main.py": "def main():\n    print('Hello')\n"}, ":"},
		"an example in a text":  {files{"a.py": `"""` + flaskApp + `"""`}, ":"},
		"tests and virtualenvs": {files{"tests/app.py": flaskApp, "env/pyvenv.cfg": "", "env/app.py": flaskApp}, ":"},
	} {
		t.Run(name, func(t *testing.T) {
			project, err := detect(write(t, t.TempDir(), c.files))
			var starts []string
			for _, start := range append([]descriptor.Start{project.Start}, project.Candidates...) {
				starts = append(starts, start.Entrypoint+" "+string(start.Kind)+" "+start.Command)
			}
			got := strings.Join(strings.Fields(project.Framework+": "+strings.Join(starts, " | ")), " ")
			if err != nil || got != c.want {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
}

func pyproject(name, dependencies, rest string) string {
	return "[project]\nname = '" + name + "'\ndependencies = [" + dependencies + "]\n" + rest
}

func TestDetectFindsWhatABuildNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		files   files
		manager string
		include []string
	}{
		"nothing to install": {files{"app/" + projectFile: "[tool.ruff]"}, "", nil},
		"a lock file before requirements.txt": {
			files{"app/" + projectFile: pyproject("a", "'six'", ""), "app/uv.lock": "", "app/requirements.txt": "six"},
			"uv", nil,
		},
		"a lock file of tools alone": {
			files{"app/" + projectFile: pyproject("a", "", ""), "app/uv.lock": "", "app/requirements.txt": "six"},
			"pip", nil,
		},
		"a broken pyproject.toml that pip does not need": {
			files{"app/" + projectFile: "[", "app/Requirements.TXT": "six"}, "pip", nil,
		},
		"requirements.txt": {
			files{
				"app/requirements.txt": "\uFEFF-r ../base.txt # shared\r\n--editable=../lib[extra]\r\n" +
					"w @ file:../w.whl ; python_version > '3'\r\n-e git+https://example.com/a@b\r\nsix \\\r\n --hash=a/b",
				"base.txt": "-c pins.txt\n-rbase.txt", "pins.txt": "", "lib/setup.py": "", "w.whl": "", "other.txt": "",
			},
			"pip", []string{"base.txt", "lib", "pins.txt", "w.whl"},
		},
		"a uv workspace": {
			files{
				projectFile: "[tool.uv.workspace]\nmembers = ['app', 'libs/*']\n" +
					"[tool.uv.sources]\nb = {workspace = true}",
				"uv.lock":               "",
				"app/" + projectFile:    pyproject("app", "'My_A[x]>=1'", "[tool.uv.sources]\nmy-a = {workspace = true}"),
				"libs/a/" + projectFile: pyproject("my.a", "'b'", ""),
				"libs/b/" + projectFile: pyproject("b", "", ""),
				"libs/c/" + projectFile: pyproject("c", "", ""),
			},
			"uv", []string{"libs/a", "libs/b", "libs/c/" + projectFile, projectFile, "uv.lock"},
		},
		"a workspace that the project is not in": {
			files{projectFile: "[tool.uv.workspace]", "uv.lock": "", "app/" + projectFile: pyproject("a", "'six'", "")},
			"pip", nil,
		},
		"uv without a lock file": {
			files{"app/" + projectFile: pyproject("a", "'six'", "[[tool.uv.index]]\nname = 'corp'")}, "uv", nil,
		},
		"PDM": {files{"app/" + projectFile: pyproject("a", "'six'", ""), "app/pdm.lock": ""}, "PDM", nil},
		"Pipenv": {
			files{"app/Pipfile": "[packages]\nlib = {path = '../lib'}", "lib/setup.py": ""}, "Pipenv", []string{"lib"},
		},
		"Poetry": {
			files{
				"app/" + projectFile: pyproject("a", "'lib @ file:///elsewhere/lib'", ""), "lib/setup.py": "",
				"app/poetry.lock": "[[package]]\nname = 'lib'\n[package.source]\ntype = 'directory'\nurl = '../lib'",
			},
			"Poetry", []string{"lib"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			top := write(t, t.TempDir(), c.files)
			got, err := detect(filepath.Join(top, "app"))
			if c.include == nil {
				top = ""
			}
			if err != nil || got.PackageManager != c.manager || got.Root != top || !slices.Equal(got.Include, c.include) {
				t.Errorf("got %+v and %v, want %s with %q", got, err, c.manager, c.include)
			}
		})
	}
}

func TestDetectNamesWhyAProjectCannotBeBuilt(t *testing.T) {
	for want, content := range map[string]files{
		"pyproject.toml:2":     {projectFile: "[project]\nname = "},
		"absent: no such file": {requirementsFile: "-e ../absent"},
		"Pipfile:1":            {"Pipfile": "["},
	} {
		if _, err := detect(write(t, t.TempDir(), content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestOnlyAChangeToDependenciesChangesTheCacheKey(t *testing.T) {
	keyAfterChanging := func(name string) string {
		dir := write(t, t.TempDir(), files{
			requirementsFile: "-r more/a.in\n-e ./linked\n./copied\n-f wheels", "more/a.in": "-c b.in", "more/b.in": "",
			"main.py": "", "linked/setup.py": "", "linked/a.py": "", "copied/a.py": "", "wheels/a.whl": "",
		})
		write(t, dir, files{name: "# changed"})
		needs, err := readDependencies(dir, dir)
		if err != nil {
			t.Fatal(err)
		}
		return cacheKey(&descriptor.Build{Root: dir, Dir: dir}, needs, interpreter{})
	}
	unchanged := keyAfterChanging("README")
	for name, want := range map[string]bool{
		"main.py": false, "linked/a.py": false,
		requirementsFile: true, "more/b.in": true, "linked/setup.py": true, "copied/a.py": true, "wheels/b.whl": true,
	} {
		if got := keyAfterChanging(name) != unchanged; got != want {
			t.Errorf("a change to %s changes the key: %t, want %t", name, got, want)
		}
	}
}
