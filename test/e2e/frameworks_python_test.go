package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDjangoWithoutDebugHasItsStaticFilesAndItsHost(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWithPython(t), writeProject(t, map[string]string{"requirements.txt": "django\n"})
	uv(t, dir, "tool", "run", "--from", "django", "django-admin", "startproject", "mysite", ".")
	settings := filepath.Join(dir, "mysite", "settings.py")
	replaceIn(t, settings, "DEBUG = True", "DEBUG = False")
	check := func(stylesheet string, flags ...string) {
		t.Helper()
		app := c.deployApp(t, dir, flags...)
		login := wantAnswer(t, app.open(t, "GET /admin/login/", nil), 200, "csrfmiddlewaretoken")
		wantAnswer(t, app.open(t, "GET "+regexp.MustCompile(stylesheet).FindString(login), nil), 200, "body {")
		wantAnswer(t, app.open(t, "GET /static/manage.py", nil), 404)
	}
	host := c.namespace + ".example.com"
	check(`/static/admin/css/base\.css`, "--host", host)

	save(t, settings, string(contentOf(t, settings))+"STATIC_ROOT = BASE_DIR / 'staticfiles'\n"+
		"STORAGES = {'staticfiles': {'BACKEND': 'django.contrib.staticfiles.storage.ManifestStaticFilesStorage'}}\n")
	check(`/static/admin/css/base\.\w+\.css`)
	check(`/static/admin/css/base\.\w+\.css`, "--entrypoint", "mysite.asgi:application")

	// A route that takes any host vouches for none, whatever a caller claims.
	app := c.deployApp(t, dir, "--prefix", "/"+c.namespace)
	app.url = "http://other.example.com/" + c.namespace
	wantAnswer(t, app.open(t, "GET /admin/login/", nil, "X-Fission-Route-Host", "other.example.com"), 400)
}

func TestAProjectFromStreamlitInitRuns(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	c, dir := embeddedWithPython(t), writeProject(t, nil)
	uv(t, dir, "tool", "run", "--from", "streamlit", "python", "-c",
		"from click.testing import CliRunner; from streamlit.web import cli; CliRunner().invoke(cli.main, 'init', 'n')")
	app := c.deployApp(t, dir)
	wantPageWithScript(t, app, "Streamlit")
	wantAnswer(t, app.open(t, "GET /_stcore/health", nil), 200, "ok")
	wantParts(t, c.run(t, "fn", "describe", c.namespace, "-o", "json"), `"concurrency": 1,`)
}

func TestAGradioScriptRuns(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	app := embeddedWithPython(t).deployApp(t, writeProject(t, map[string]string{"app.py": "import gradio as gr\n" +
		"gr.Interface(lambda name: 'hi ' + name, 'text', 'text', api_name='greet').launch()\n"}))
	queued := wantAnswer(t, app.open(t, "POST /gradio_api/call/greet", strings.NewReader(`{"data": ["ada"]}`),
		"Content-Type", "application/json"), 200)
	wantAnswer(t, app.open(t, "GET /gradio_api/call/greet/"+regexp.MustCompile(`\w{32}`).FindString(queued), nil),
		200, "hi ada")
}

func TestAPythonFunctionForGooglesFrameworkRunsInThat(t *testing.T) {
	skipUnlessFull(t)
	t.Parallel()
	app := embeddedWithPython(t).deployApp(t, writeProject(t, map[string]string{
		"main.py": "import functions_framework\n\n@functions_framework.http\ndef hello(request):\n" +
			"    return 'hi ' + request.args.get('to', '')\n",
		"requirements.txt": "functions-framework==3.*\n",
	}))
	wantAnswer(t, app.open(t, "GET /?to=ada", nil), 200, "hi ada")
}
