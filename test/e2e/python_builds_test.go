package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// reportsVersions answers with what lib says, and with all that was installed.
const reportsVersions = `
from importlib.metadata import distributions
import lib

def main():
    installed = sorted(f"{one.name.lower()}=={one.version}" for one in distributions(path=[".site-packages"]))
    return " ".join([lib.WORD, *installed])
`

// checkLockedProject deploys a project that locks six 1.15.0, and has iniconfig only for development and colorama
// only for Windows. It depends on lib, which is editable.
func checkLockedProject(t *testing.T, dir, libFile, manager string, lock func()) {
	c := embeddedWithPython(t)
	save(t, libFile, "WORD = 'before'")
	save(t, filepath.Join(dir, "main.py"), reportsVersions)
	manifest := filepath.Join(dir, "pyproject.toml")
	replaceIn(t, manifest, "==1.15.0", ">=1.15.0")
	lock()
	app := c.deployApp(t, dir)
	// PySocks comes with an extra of urllib3.
	got := wantAnswer(t, app.open(t, "GET /", nil), 200, "before", "six==1.15.0", "pysocks")
	if strings.Contains(got, "iniconfig") || strings.Contains(got, "colorama") {
		t.Errorf("too much was installed: %s", got)
	}

	save(t, libFile, "WORD = 'after'")
	wantParts(t, c.deployApp(t, dir).log, "Reusing the dependencies")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "after")

	replaceIn(t, manifest, ">=1.15.0", ">=1.16.0")
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "is out of date, run `"+manager+" lock`")
}

func TestOnePackageOfAUVWorkspaceIsBuiltAsLocked(t *testing.T) {
	t.Parallel()
	root := writeProject(t, map[string]string{"pyproject.toml": "[tool.uv.workspace]\nmembers = ['apps/*', 'libs/*']\n"})
	for _, member := range [][]string{{"--lib", "libs/lib"}, {"--lib", "libs/unused"}, {"--bare", "apps/api"}} {
		uv(t, root, append([]string{"init", "--vcs", "none"}, member...)...)
	}
	dir := filepath.Join(root, "apps", "api")
	uv(t, dir, "add", "--no-sync", "lib", "six==1.15.0", "urllib3[socks]", "colorama; sys_platform == 'win32'")
	uv(t, dir, "add", "--no-sync", "--dev", "iniconfig")
	checkLockedProject(t, dir, filepath.Join(root, "libs", "lib", "src", "lib", "__init__.py"), "uv", func() {
		uv(t, dir, "lock")
	})
}

func TestAPoetryProjectIsBuiltAsLocked(t *testing.T) {
	t.Parallel()
	root := writeProject(t, map[string]string{
		"lib/lib/__init__.py": "",
		"lib/pyproject.toml": "[project]\nname = 'lib'\nversion = '1'\n" +
			"[build-system]\nrequires = ['poetry-core']\nbuild-backend = 'poetry.core.masonry.api'\n",
		"app/pyproject.toml": `
[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = "^3.9"
lib = {path = "../lib", develop = true}
six = "==1.15.0"
urllib3 = {version = "^2.0", extras = ["socks"]}
colorama = {version = "*", platform = "win32"}
[tool.poetry.group.dev.dependencies]
iniconfig = "~2.0"
`})
	dir := filepath.Join(root, "app")
	lock := func() {
		uv(t, dir, "tool", "run", "--env-file", writeFile(t, "env", "POETRY_VIRTUALENVS_CREATE=false"), "poetry", "lock")
	}
	lock()
	checkLockedProject(t, dir, filepath.Join(root, "lib", "lib", "__init__.py"), "poetry", lock)
}

func TestRequirementsMayNameOtherFilesAndFolders(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	setup := func(name, arguments string) string {
		return fmt.Sprintf("from setuptools import setup\nsetup(name=%q, version='1', %s)", name, arguments)
	}
	root := writeProject(t, map[string]string{
		"app/requirements.txt": "-r ../shared/base.txt\n-e ../linked\n./vendor/copied\n",
		"app/main.py": "from acme import copied, linked\nimport six\n" +
			"def main(): return ' '.join([copied.WORD, linked.WORD, six.__version__])",
		"app/vendor/copied/setup.py":       setup("copied", "packages=['acme']"),
		"app/vendor/copied/acme/copied.py": "WORD = 'copied'",
		"shared/base.txt":                  "six==1.15.0\ngunicorn\n",
		"linked/setup.py":                  setup("linked", "packages=['acme']"),
		"linked/acme/linked.py":            "WORD = 'linked'",
	})
	dir := filepath.Join(root, "app")
	app := c.deployApp(t, dir)
	wantAnswer(t, app.open(t, "GET /", nil), 200, "copied linked 1.15.0")

	// A server that is started by a command finds the same modules.
	save(t, filepath.Join(root, "linked", "acme", "linked.py"), "WORD = 'changed'")
	save(t, filepath.Join(dir, "Procfile"), "web: gunicorn serve:app\n")
	save(t, filepath.Join(dir, "serve.py"), "from main import main\ndef app(environ, start):\n"+
		"    start('200 OK', [])\n    return [environ['SERVER_SOFTWARE'].encode(), main().encode()]")
	wantParts(t, c.deployApp(t, dir).log, "Reusing the dependencies")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "gunicorn", "copied changed 1.15.0")
}

func TestAPyprojectAloneIsInstalledForThePythonThatItWants(t *testing.T) {
	t.Parallel()
	c := embeddedWithPython(t)
	dir := writeProject(t, map[string]string{
		"pyproject.toml": "\uFEFF[project]\r\nname = 'a'\r\nrequires-python = '>=3.99'\r\ndependencies = ['six<1.16']\r\n",
		"main.py":        "import six\ndef main(): return six.__version__",
	})
	_, err := c.tryDeployApp(dir)
	wantParts(t, fmt.Sprint(err), "wants Python >=3.99, but the environment has Python 3.")

	replaceIn(t, filepath.Join(dir, "pyproject.toml"), "3.99", "3.9")
	save(t, filepath.Join(dir, ".python-version"), "3.98\n")
	app := c.deployApp(t, dir)
	wantParts(t, app.log, ".python-version wants Python 3.98")
	wantAnswer(t, app.open(t, "GET /", nil), 200, "1.15.0")
}
