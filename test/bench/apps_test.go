package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/internal/testutil/indextest"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server"
	"fission.local/fission/pkg/server/api"
)

// framework is an ordinary app, and a plain function that does the same work through the same framework.
type framework struct {
	name     string
	language language
	// manifest is the name of the file that lists the dependencies, and dependencies is its content.
	manifest, dependencies string
	// file is the name of the app's source. In app and function, %q stands for the answer.
	file, app, function string
	// install prepares a folder so that start runs the app there by itself, on $PORT. Both are command lines.
	install, start string
	// more are the app's other files, and packages are its dependencies as their registry names them.
	more     map[string]string
	packages []string
}

var frameworks = []framework{{
	name: "express", language: node, manifest: "package.json", dependencies: `{"dependencies": {"express": "5"}}`,
	file: "index.js", install: "npm install", start: "node index.js", packages: []string{"express@5"},
	app: `const app = require('express')();
		app.get('/{*path}', (request, response) => response.send(%q));
		app.listen(process.env.PORT, '127.0.0.1');`,
	function: `const app = require('express')();
		app.get('/{*path}', (request, response) => response.send(%q));
		module.exports = ({ request, response }) => (app(request, response), {});`,
}, {
	name: "fastapi", language: python, manifest: "requirements.txt", dependencies: "fastapi\nuvicorn\n", file: "main.py",
	install: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
	start:   ".venv/bin/uvicorn main:app --port $PORT --log-level warning",
	app: "from fastapi import FastAPI, Response\napp = FastAPI()\n" +
		"@app.get('/')\nasync def hello(): return Response(%q)\n",
	function: "from fastapi import Response\nasync def main(request): return Response(%q)\n",
	packages: []string{"fastapi", "uvicorn", "wsproto"},
}}

// django has the apps and the middleware of a new project, and no database.
var django = framework{
	name: "django", language: python, manifest: "requirements.txt", dependencies: "django\ngunicorn\n", file: "urls.py",
	install:  "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt",
	start:    ".venv/bin/gunicorn wsgi:application --bind 127.0.0.1:$PORT --log-level warning",
	packages: []string{"django", "gunicorn"},
	app: "from django.contrib import admin\nfrom django.http import HttpResponse\nfrom django.urls import path\n" +
		"urlpatterns = [path('admin/', admin.site.urls), path('', lambda request: HttpResponse(%q))]\n",
	more: map[string]string{
		"wsgi.py": "import os\nfrom django.core.wsgi import get_wsgi_application\n" +
			"os.environ.setdefault('DJANGO_SETTINGS_MODULE', 'settings')\napplication = get_wsgi_application()\n",
		"settings.py": `
SECRET_KEY, ROOT_URLCONF, STATIC_URL, ALLOWED_HOSTS = "benchmark", "urls", "static/", ["*"]
INSTALLED_APPS = ["django.contrib." + name for name in "admin auth contenttypes sessions messages staticfiles".split()]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware", "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware", "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware", "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
`,
	},
}

// BenchmarkApps compares an app on an embedded cluster with the same app started by hand, and with a plain function.
func BenchmarkApps(b *testing.B) { newPlatform(b, local.Embedded).benchmarkApps(b) }

// BenchmarkKindApps has the same baseline, which is the app's own start on this machine and not in its image.
func BenchmarkKindApps(b *testing.B) { newPlatform(b, local.Kind).benchmarkApps(b) }

func (p *platform) benchmarkApps(b *testing.B) {
	for _, f := range append(slices.Clone(frameworks), django) {
		b.Run(f.name, func(b *testing.B) {
			p.environment(b, f.language)
			if p.Driver == local.Kind {
				p.useIndex(b, f)
			}
			own := f.project(b, f.app)
			prereq.Programs(b, strings.Fields(f.install)[0])
			printed(b, "sh", "-c", `cd "$0" && `+f.install, own)
			ownStart := func() float64 { p.pause(b); return f.timeOwnStart(b, own) }
			b.Run("Save", func(b *testing.B) { compare(b, "ms", p.appSaves(b, f), ownStart) })
			b.Run("ColdStart", func(b *testing.B) { compare(b, "ms", p.appColdStarts(b, f), ownStart) })
			if f.function == "" || p.Driver == local.Kind {
				return
			}
			b.Run("Warm", func(b *testing.B) {
				p.run(b, "deploy", f.project(b, f.app), "--name", "app")
				p.run(b, "fn", "create", "plain", "--src", f.project(b, f.function), "--env", string(f.language.runtime))
				compareRates(b, p.functionURL("app"), p.functionURL("plain"), 50)
			})
		})
	}
}

func (p *platform) useIndex(b *testing.B, f framework) {
	p.settle(b)
	registry := map[api.Builtin]string{api.Node: "npm", api.Python: "pypi"}[f.language.runtime]
	flags := indextest.Serve(b, p.pods(api.RoleGeneric)[0].Node, server.StockImage(api.Python), registry, f.packages...)
	p.run(b, append([]string{"env", "update", string(f.language.runtime)}, flags...)...)
}

// pause is the least that a person takes between two saves. What the last start has set off slows neither side then.
func (p *platform) pause(b *testing.B) {
	p.settle(b)
	time.Sleep(500 * time.Millisecond)
}

func (p *platform) functionURL(name string) string { return p.RouterURL + "/fission-function/" + name }

// project writes a folder whose code answers "hello".
func (f framework) project(b *testing.B, code string) string {
	dir := filepath.Dir(saved(f.manifest, f.dependencies))
	for name, content := range f.more {
		must(name, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	f.save(b, dir, code, "hello")
	return dir
}

func (f framework) save(b *testing.B, dir, code, answer string) {
	if err := os.WriteFile(filepath.Join(dir, f.file), fmt.Appendf(nil, code, answer), 0o644); err != nil {
		b.Fatal(err)
	}
}

// awaitAnswer looks more often than await, which would blur a figure this small.
func awaitAnswer(b *testing.B, url, want string) {
	for deadline := time.Now().Add(5 * time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if response, err := client.Get(url); err == nil {
			body, _ := io.ReadAll(response.Body)
			response.Body.Close()
			if response.StatusCode == http.StatusOK && string(body) == want {
				return
			}
		}
	}
	b.Fatalf("%s never answered %q", url, want)
}

// timeOwnStart is the time from starting the app by hand to its first answer.
func (f framework) timeOwnStart(b *testing.B, dir string) float64 {
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	port := free.Addr().(*net.TCPAddr).Port
	free.Close()
	app := exec.Command("sh", "-c", "exec "+f.start)
	app.Dir, app.Env = dir, []string{"PATH=" + os.Getenv("PATH"), fmt.Sprint("PORT=", port)} // As little as functions get.
	app.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}                                    // It may have workers.
	defer func() { _ = syscall.Kill(-app.Process.Pid, syscall.SIGKILL); _ = app.Wait() }()
	return milliseconds(func() {
		must(app, app.Start())
		awaitAnswer(b, fmt.Sprintf("http://127.0.0.1:%d/", port), "hello")
	})
}

// appSaves times a save under "fission dev" until the new answer.
func (p *platform) appSaves(b *testing.B, f framework) func() float64 {
	dir := f.project(b, f.app)
	dev := exec.Command(builtProgram(), "dev", dir, "--name", "saved")
	dev.Env = append(os.Environ(), "FISSION_HOME="+p.home.Dir)
	must(dev, dev.Start())
	b.Cleanup(func() { _ = must(dev.Process.Signal(os.Interrupt), dev.Wait()) })
	awaitAnswer(b, p.functionURL("saved"), "hello")
	return func() float64 {
		p.serial++
		want := fmt.Sprint("version ", p.serial)
		p.pause(b)
		return milliseconds(func() {
			f.save(b, dir, f.app, want)
			awaitAnswer(b, p.functionURL("saved"), want)
		})
	}
}

// appColdStarts times the first call of an app that has no instance.
func (p *platform) appColdStarts(b *testing.B, f framework) func() float64 {
	p.deleteFunctions(b)
	p.run(b, "deploy", f.project(b, f.app), "--name", "cold")
	p.run(b, "fn", "update", "cold", "--idletimeout", "1")
	return func() float64 {
		await(b, "the instance to go", func() bool { return len(p.pods(api.RoleSpecialized)) == 0 })
		p.settle(b)
		return milliseconds(func() { expect(b, p.functionURL("cold"), "hello") })
	}
}
