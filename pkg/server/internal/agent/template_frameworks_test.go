package agent

import (
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
)

// installed runs an installer in an empty folder, and returns what is there then.
func installed(t *testing.T, command ...string) files {
	prereq.Programs(t, command[0])
	dir, content := t.TempDir(), files{}
	install := exec.Command(command[0], command[1:]...)
	install.Dir = dir
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		isTranslation := strings.Contains(name, "/LC_MESSAGES/") && !strings.Contains(name, "/en/")
		if err != nil || !entry.Type().IsRegular() || isTranslation {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		content[name] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// beginning is code that an app runs before it imports its framework.
type beginning struct {
	name, code string
	// shows is in the answer. The modules are handed over unless it isUnfit.
	shows   string
	isUnfit bool
	options []option
	// isRare runs only with FISSION_TEST_FULL.
	isRare bool
}

// compareWithPlainStart has an app take its beginning from the file that $BEGINNING names, so that the template is made
// for an app that has none. The app answers whether it got the template's modules, and then with all that it observes.
func (r *rig) compareWithPlainStart(t *testing.T, code api.Archive, b beginning) {
	if b.isRare && os.Getenv("FISSION_TEST_FULL") == "" {
		t.Skip("this runs with FISSION_TEST_FULL=1")
	}
	file, err := os.CreateTemp("/tmp", "beginning")
	if err != nil {
		t.Fatal(err)
	}
	defer os.Remove(file.Name())
	defer file.Close()
	options := append(slices.Clone(b.options), variable("BEGINNING", file.Name()), anApp)
	r.mustLoad(t, code, options...).Stop()
	r.awaitTemplate(t)
	if _, err := file.WriteString(b.code); err != nil {
		t.Fatal(err)
	}
	observe := func(r *rig) (isPreloaded bool, observed string) {
		app := r.mustLoad(t, code, options...)
		defer app.Stop()
		answer := app.call(t, "GET /", nil)
		if answer.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s", answer.Status, answer.cause)
		}
		origin, observed, _ := strings.Cut(answer.text, " ")
		return origin == "preloaded", observed
	}
	isPreloaded, got := observe(r)
	wasPreloaded, want := observe(&rig{Agent: r.host.NewAgent(r.environment, r.runtime.Name), environment: r.environment})
	if got != want {
		t.Errorf("after a template, the app observes\n%s\nand after a plain start\n%s", got, want)
	}
	if isPreloaded == b.isUnfit || wasPreloaded {
		t.Errorf("it got the template's modules: %t, and in a plain start: %t\n%v", isPreloaded, wasPreloaded, r.logged())
	}
	wantText(t, got, b.shows)
	r.awaitRest(t)
}

// Only an instance of a template has the module that hands its imports over.
const pythonObserver = `
import logging, os, random, sys
facts = []

def observe():
    ours = sorted(name for name, module in sys.modules.items() if ".site-packages" in str(vars(module).get("__file__")))
    origin = "preloaded" if "fission_runtime.preloaded" in sys.modules else "plain"
    return f"{origin} {facts} {ours}"

exec(open(os.environ["BEGINNING"]).read())
`

func TestAPythonAppSeesNoDifferenceInATemplate(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("Python has templates only on Linux")
	}
	r := newRig(t, api.Python)
	content := installed(t, "python3", "-m", "pip", "install", "--no-compile", "--target", ".site-packages",
		"fastapi", "uvicorn", "django", "flask", "python-dotenv", "gevent", "opentelemetry-instrumentation-fastapi")
	maps.Copy(content, files{
		"observer.py": pythonObserver, "harmless.env": "GREETING=hello", "read.env": "PYDANTIC_DISABLE_PLUGINS=1",
		"vendor/itsdangerous.py": "import sys\nsys.modules['observer'].facts.append('own copy')\n" +
			"BadSignature = URLSafeTimedSerializer = None",
		"with_fastapi.py": `
from observer import facts, observe, os, random
import pydantic

class Early(pydantic.BaseModel):
    count: int

import fastapi, pydantic.plugin._loader as plugins
app = fastapi.FastAPI()
facts += [os.getenv("GREETING"), plugins._plugins, type(app).__name__, Early(count="3")]

@app.get("/")
async def root():
    return fastapi.Response(observe())
`,
		"with_flask.py": `
from observer import facts, observe, logging, random
import flask, flask.sansio.app, werkzeug.serving
app = flask.Flask("app")
facts += [werkzeug.serving.socket.socket.__module__, flask.sansio.app.BadRequest.__name__]
facts += [random.random()] if "seeded" in facts else []
app.get("/")(observe)
`,
		"with_django.py": `
import os
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
from django.core.wsgi import get_wsgi_application
app = get_wsgi_application()
`,
		"settings.py": `
import observer
SECRET_KEY, ROOT_URLCONF, GREETING = "key", "urls", observer.os.getenv("GREETING")
INSTALLED_APPS = ["django.contrib." + name for name in ("admin", "auth", "contenttypes", "sessions", "messages")]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
LOGGING = vars(observer).get("LOGGING", {})
`,
		"other_settings.py": "from settings import *\nGREETING = 'other'",
		"urls.py": `
from observer import facts, logging, observe
from django import conf, http, urls
from django.contrib import admin
facts += [conf.settings.GREETING, len(admin.site._registry), logging.getLogger("django.contrib.auth").disabled]
urlpatterns = [urls.path("admin/", admin.site.urls), urls.path("", lambda _: http.HttpResponse(observe()))]
`,
	})
	code := zipped(content)
	fastAPI, flask := []option{entrypoint("with_fastapi:app")}, []option{entrypoint("with_flask:app")}
	django := []option{entrypoint("with_django:app")}
	const dotenv = "import dotenv; dotenv.load_dotenv"
	for _, b := range []beginning{
		{name: "FastAPI and dotenv", options: fastAPI, code: dotenv + "('harmless.env')", shows: "hello"},
		{
			name: "a variable that is read", options: fastAPI, code: dotenv + "('read.env')",
			shows: "None, None", isUnfit: true,
		},
		{
			name: "OpenTelemetry", options: fastAPI, shows: "_InstrumentedFastAPI", isUnfit: true,
			code: "from opentelemetry.instrumentation.fastapi import FastAPIInstrumentor as I; I().instrument()",
		},
		{name: "a seed", options: flask, code: "random.seed(7); facts.append('seeded')", shows: "0.32383276"},
		{name: "gevent", options: flask, code: "import gevent.monkey as m; m.patch_socket()", shows: "gevent", isUnfit: true},
		{name: "a shadow", options: flask, code: "sys.path.insert(0, 'vendor')", shows: "own copy", isUnfit: true},
		{
			name: "an import hook", options: flask, shows: "hooked", isUnfit: true, isRare: true,
			code: "import wrapt; wrapt.register_post_import_hook(lambda _: facts.append('hooked'), 'werkzeug.routing')",
		},
		{
			name: "a replaced class", options: flask, shows: "'Mine'", isUnfit: true, isRare: true,
			code: "import werkzeug.exceptions as e; e.BadRequest = type('Mine', (e.BadRequest,), {})",
		},
		{name: "Django and dotenv", options: django, code: dotenv + "('harmless.env')", shows: "'hello', 2, False"},
		{
			name: "Django's settings by a variable", shows: "'other'", isRare: true,
			options: append(django, variable("DJANGO_SETTINGS_MODULE", "other_settings")),
		},
		{name: "disabled loggers", options: django, code: "LOGGING = {'version': 1}", isUnfit: true, isRare: true},
	} {
		t.Run(b.name, func(t *testing.T) { r.compareWithPlainStart(t, code, b) })
	}

	t.Run("instances draw their own numbers", func(t *testing.T) {
		draws := filepath.Join(t.TempDir(), "draws")
		if err := os.WriteFile(draws, []byte("facts += [random.random(), __import__('uuid').uuid4()]"), 0o644); err != nil {
			t.Fatal(err)
		}
		options := append(slices.Clone(flask), variable("BEGINNING", draws), anApp)
		r.mustLoad(t, code, options...).Stop()
		r.awaitTemplate(t)
		first := strings.Fields(r.mustLoad(t, code, options...).call(t, "GET /", nil).text)
		second := strings.Fields(r.mustLoad(t, code, options...).call(t, "GET /", nil).text)
		if first[0] != "preloaded" || second[0] != "preloaded" || first[1] == second[1] || first[2] == second[2] {
			t.Errorf("they answered %s and %s", first[:3], second[:3])
		}
	})
}

// A module that was handed over is not the parent of those that it required.
const nodeObserver = `
const facts = [];
eval(require('fs').readFileSync(process.env.BEGINNING, 'utf8'));
module.exports = (express) => {
  const app = express(), { cache } = require;
  const isOrphan = ({ parent }) => parent?.filename?.includes('/express/') && cache[parent.filename] !== parent;
  const origin = Object.values(cache).some(isOrphan) ? 'preloaded' : 'plain';
  facts.push(app.get('env'), process.env.GREETING, require('debug')('express:application').enabled);
  if (facts.includes('seeded')) facts.push(Math.random());
  const ours = () => Object.keys(cache).map((file) => file.split('/node_modules/').slice(1).join()).filter(Boolean);
  app.get('/', function root(_, response) {
    response.send(origin + ' ' + JSON.stringify([facts, ours().sort()]));
  });
  app.listen(8080);
};`

func TestANodeAppSeesNoDifferenceInASpare(t *testing.T) {
	r := newRig(t, api.Node)
	content := installed(t, "npm", "install", "--prefix", ".", "--prefer-offline", "--no-audit", "express@5", "cors",
		"cookie-parser", "compression", "helmet", "morgan", "dotenv", "seedrandom", "@opentelemetry/instrumentation",
		"@opentelemetry/api")
	maps.Copy(content, files{
		"observer.js": nodeObserver, "harmless.env": "GREETING=hello\nNODE_ENV=staging", "read.env": "DEBUG=express:*",
		"index.js": `const serve = require('./observer');
			for (const name of ['morgan', 'helmet', 'compression', 'cookie-parser', 'cors']) require(name);
			serve(require('express'));`,
		"module.mjs": `import serve from './observer.js'; import parser from 'body-parser';
			import express, { Router } from 'express';
			if (Router !== express.Router || parser.json !== express.json) throw new Error('there are two copies');
			serve(express);`,
	})
	code := zipped(content)
	const dotenv = "require('dotenv').config({ override: true, path: "
	for _, b := range []beginning{
		{name: "dotenv", code: dotenv + "'harmless.env' })", shows: `"staging","hello",false`},
		{name: "an ES module", options: []option{entrypoint("module.mjs")}, shows: "production"},
		{name: "a variable that is read", code: dotenv + "'read.env' })", shows: "null,true", isUnfit: true},
		{
			name: "the function's variables", shows: `"test",null,true`,
			options: []option{variable("DEBUG", "express:application"), variable("NODE_ENV", "test")},
		},
		{
			name: "a seed", shows: "0.9282578795792454", isUnfit: true,
			code: "require('seedrandom')('hello.', { global: true }); facts.push('seeded')",
		},
		{
			name: "OpenTelemetry", shows: "hooked", isUnfit: true,
			code: `const otel = require('@opentelemetry/instrumentation');
				new (class extends otel.InstrumentationBase {
					init() {
						return new otel.InstrumentationNodeModuleDefinition('router', ['*'], (m) => (facts.push('hooked'), m));
					}
				})('test', '1', {});`,
		},
		{
			name: "a stand-in", shows: "production", isUnfit: true, isRare: true,
			code: "require.cache[require.resolve('vary')] = { loaded: true, exports: () => {} }",
		},
	} {
		t.Run(b.name, func(t *testing.T) { r.compareWithPlainStart(t, code, b) })
	}
}
