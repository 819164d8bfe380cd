package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
)

const registryToken = "t0k3n-of-the-registry"

// servePrivate serves some pages on loopback to those who have the token, and returns its host.
func servePrivate(t *testing.T, pages func(url string) map[string]string) string {
	server := httptest.NewUnstartedServer(nil)
	host := server.Listener.Addr().String()
	content := pages("http://" + host)
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		page, found := content[r.URL.Path]
		switch {
		case password != registryToken && r.Header.Get("Authorization") != "Bearer "+registryToken:
			http.Error(w, "log in", http.StatusUnauthorized)
		case !found:
			http.NotFound(w, r)
		default:
			if strings.HasPrefix(page, "{") {
				w.Header().Set("Content-Type", "application/json")
			}
			fmt.Fprint(w, page)
		}
	})
	server.Start()
	t.Cleanup(server.Close)
	return host
}

// servePrivateSix is an index with a package that has the name of a public one, and a lower version.
func servePrivateSix(t *testing.T) string {
	var wheel bytes.Buffer
	archive := zip.NewWriter(&wheel)
	for name, content := range map[string]string{
		"six.py":                       "__version__ = 'private'\n",
		"six-0.0.1.dist-info/METADATA": "Metadata-Version: 2.1\nName: six\nVersion: 0.0.1\n",
		"six-0.0.1.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		"six-0.0.1.dist-info/RECORD":   "six.py,,\nsix-0.0.1.dist-info/METADATA,,\nsix-0.0.1.dist-info/WHEEL,,\n",
	} {
		file, err := archive.Create(name)
		must(t, err)
		fmt.Fprint(file, content)
	}
	must(t, archive.Close())
	const name = "six-0.0.1-py3-none-any.whl"
	return servePrivate(t, func(string) map[string]string {
		link := fmt.Sprintf(`<html><a href="%s#sha256=%x">%[1]s</a></html>`, name, sha256.Sum256(wheel.Bytes()))
		return map[string]string{"/simple/six/": link, "/simple/six/" + name: wheel.String()}
	})
}

// fullOnly skips a case that only a full run has the time for.
func TestAPrivatePythonPackageComesFromItsOwnIndex(t *testing.T) {
	t.Parallel()
	const project = "[project]\nname = 'a'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['six']\n"
	for _, each := range []struct{ name, file, content, login string }{
		{"pip", "requirements.txt", "--index-url http://ci:${INDEX_TOKEN}@HOST/simple\nsix\n", "INDEX_TOKEN"},
		{"uv", "pyproject.toml", project + "[tool.uv.sources]\nsix = {index = 'corp'}\n" +
			"[[tool.uv.index]]\nname = 'corp'\nurl = 'http://HOST/simple'\nexplicit = true\n",
			"UV_INDEX_CORP_USERNAME=ci\nUV_INDEX_CORP_PASSWORD"},
		{"Poetry", "pyproject.toml", project + "[tool.poetry.dependencies]\nsix = {source = 'corp'}\n" +
			"[[tool.poetry.source]]\nname = 'corp'\nurl = 'http://HOST/simple'\npriority = 'explicit'\n",
			"POETRY_HTTP_BASIC_CORP_USERNAME=ci\nPOETRY_HTTP_BASIC_CORP_PASSWORD"},
		{"PDM", "pyproject.toml", project + "[[tool.pdm.source]]\nname = 'corp'\n" +
			"url = 'http://ci:${INDEX_TOKEN}@HOST/simple'\ninclude_packages = ['six']\n", "INDEX_TOKEN"},
		{"Pipenv", "Pipfile", "[[source]]\nname = 'corp'\nurl = 'http://ci:${INDEX_TOKEN}@HOST/simple'\n" +
			"verify_ssl = false\n[packages]\nsix = {version = '*', index = 'corp'}\n", "INDEX_TOKEN"},
	} {
		t.Run(each.name, func(t *testing.T) {
			if each.name == "PDM" || each.name == "Pipenv" {
				skipUnlessFull(t)
			}
			c, host := embeddedWithPython(t), servePrivateSix(t)
			// The manager itself is not on this index.
			c.run(t, "env", "create", "python", "--poolsize", "1", "--builder-env", "PIP_INDEX_URL=http://"+host+"/empty")
			dir := writeProject(t, map[string]string{
				each.file: strings.ReplaceAll(each.content, "HOST", host),
				"main.py": "import six\ndef main(): return six.__version__",
			})
			app := c.deployApp(t, dir, "--env-file", writeFile(t, "env", each.login+"="+registryToken))
			wantParts(t, app.log, "python, "+each.name)
			wantAnswer(t, app.open(t, "GET /", nil), 200, "private")
			c.wantNoToken(t, app.log)
		})
	}
}

// builtFiles returns the content of each file that deployApp has built.
func (c *cluster) builtFiles(t *testing.T) map[string]string {
	t.Helper()
	built := filepath.Join(t.TempDir(), "built.zip")
	c.run(t, "pkg", "getdeploy", fmt.Sprintf("%.52s-code", c.namespace), "-o", built)
	archive, err := zip.OpenReader(built)
	must(t, err)
	defer archive.Close()
	texts := map[string]string{}
	for _, file := range archive.File {
		content, err := file.Open()
		must(t, err)
		var text bytes.Buffer
		_, err = text.ReadFrom(content)
		must(t, err)
		texts[file.Name] = text.String()
	}
	return texts
}

// wantNoToken searches a deploy's output, and what it built.
func (c *cluster) wantNoToken(t *testing.T, log string) {
	t.Helper()
	texts := c.builtFiles(t)
	texts["the log"] = log
	for name, text := range texts {
		if strings.Contains(text, registryToken) {
			t.Errorf("%s has the token", name)
		}
	}
}

// TestEachNodeManagerInstallsAPrivatePackageAndIsThereToStart also has a dependency's install script run.
func TestEachNodeManagerInstallsAPrivatePackageAndIsThereToStart(t *testing.T) {
	t.Parallel()
	const library = `{"name": "@corp/word", "version": "1.0.0", "scripts": {"postinstall": "cp source.js index.js"}}`
	for _, each := range []struct {
		name, program, tool, lock string
		full                      bool
	}{
		{"npm", "npm", "", "install", true},
		{"pnpm", "pnpm", "pnpm@9", "install", false},
		{"yarn", "yarn", "yarn@1", "install", false},
		{"berry", "yarn", "@yarnpkg/cli-dist@4.5.3", "install --no-immutable", false},
		{"own-yarn", "yarn", "@yarnpkg/cli-dist@4.5.3", "install --no-immutable && cp -L $(which yarn) yarn.cjs", true},
		{"pnpm-10", "pnpm", "pnpm@10", "install", true},
		{"pnpm-12", "pnpm", "pnpm@12", "install", true},
		{"bun", "bun", "bun@1", "install", true},
	} {
		t.Run(each.name, func(t *testing.T) {
			if each.full {
				skipUnlessFull(t)
			}
			c := embeddedWithNode(t)
			source := writeProject(t, map[string]string{
				"package/package.json": library, "package/source.js": "exports.word = 'private'",
			})
			tarball := runTool(t, source, "tar", "-czf", "-", "package")
			host := servePrivate(t, func(url string) map[string]string {
				sum := sha512.Sum512([]byte(tarball))
				version := fmt.Sprintf(`%s, "hasInstallScript": true, "dist": {"tarball": %q, "integrity": "sha512-%s"}}`,
					strings.TrimSuffix(library, "}"), url+"/@corp/word/-/word-1.0.0.tgz", base64.StdEncoding.EncodeToString(sum[:]))
				return map[string]string{
					"/@corp/word/-/word-1.0.0.tgz": tarball,
					"/@corp/word": `{"name": "@corp/word", "dist-tags": {"latest": "1.0.0"},
						"versions": {"1.0.0": ` + version + `}}`,
				}
			})
			dir := writeProject(t, map[string]string{
				"package.json": `{"name": "shop", "version": "1.2.3", "dependencies": {"@corp/word": "1.0.0"},
					"trustedDependencies": ["@corp/word"],
					"scripts": {"start": "` + each.program + ` run serve", "serve": "node server.js --quiet"}}`,
				"server.js": "require('http').createServer((_, res) => res.end(require('@corp/word').word + ' ' +\n" +
					"process.env.npm_package_version + ' ' + process.env.npm_config_user_agent)).listen(process.env.PORT)",
				".npmrc": fmt.Sprintf("@corp:registry=http://%s/\n//%[1]s/:_authToken=${NPM_TOKEN}\n", host),
			})
			settings := fmt.Sprintf("unsafeHttpWhitelist: [127.0.0.1]\nnpmScopes:\n  corp:\n"+
				"    npmRegistryServer: http://%s\n    npmAuthToken: ${NPM_TOKEN}\n", host)
			switch {
			case each.name == "pnpm-10":
				save(t, filepath.Join(dir, "pnpm-workspace.yaml"), "onlyBuiltDependencies: ['@corp/word']\n")
			case each.name == "pnpm-12":
				save(t, filepath.Join(dir, "pnpm-workspace.yaml"), "allowBuilds: {'@corp/word': true}\nminimumReleaseAge: 0\n")
				replaceIn(t, filepath.Join(dir, "package.json"), `"trusted`,
					`"devEngines": {"packageManager": {"name": "pnpm", "version": "^12"}}, "trusted`)
			case strings.HasPrefix(each.tool, "@yarnpkg"):
				save(t, filepath.Join(dir, ".yarnrc.yml"), settings)
			}
			lock := []string{
				"NPM_TOKEN=" + registryToken, "HOME=" + t.TempDir(), "npm_config_userconfig=" + dir + "/.npmrc",
				"YARN_CACHE_FOLDER=" + t.TempDir(), // Root's is outside its home, and would hold an earlier run's package.
			}
			if lock = append(lock, "sh", "-c", "cd "+dir+" && "+each.program+" "+each.lock); each.tool != "" {
				lock = append([]string{"npx", "--yes", "--package", each.tool, "env"}, lock...)
			}
			runTool(t, t.TempDir(), "env", lock...)
			if each.name == "own-yarn" {
				save(t, filepath.Join(dir, ".yarnrc.yml"), settings+"yarnPath: yarn.cjs\n")
			}
			if each.name == "pnpm" {
				_, err := c.tryDeployApp(dir)
				wantParts(t, fmt.Sprint(err), "settings name NPM_TOKEN, which the app does not have")
			}
			env := writeFile(t, "env", "NPM_TOKEN="+registryToken)
			app := c.deployApp(t, dir, "--env-file", env)
			wantAnswer(t, app.open(t, "GET /", nil), 200, "private 1.2.3 ")
			c.wantNoToken(t, app.log)

			// The manager is among the dependencies that are reused.
			replaceIn(t, filepath.Join(dir, "server.js"), ".word +", ".word + ' again' +")
			app = c.deployApp(t, dir, "--command", each.program+" run serve")
			wantParts(t, app.log, "dependencies are unchanged")
			wantAnswer(t, app.open(t, "GET /", nil), 200, "private again 1.2.3 "+each.program+"/")
		})
	}
}

func TestALockOfPublicPackagesIsInstalledFromAMirror(t *testing.T) {
	t.Parallel()
	skipUnlessFull(t)
	folder := t.TempDir()
	fetchWheels(t, folder, []string{"six==1.15.0"})
	fetchWheels(t, folder, []string{"six==1.16.0"})
	for name, lock := range map[string][]string{"uv": {"lock"}, "poetry": {"tool", "run", "poetry", "lock"}} {
		t.Run(name, func(t *testing.T) {
			c, fetched := embeddedWithPython(t), atomic.Bool{}
			mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fetched.CompareAndSwap(false, strings.HasSuffix(r.URL.Path, ".whl"))
				http.FileServer(http.Dir(folder)).ServeHTTP(w, r)
			}))
			defer mirror.Close()
			c.run(t, "env", "create", "python", "--poolsize", "1", "--builder-env", "PIP_INDEX_URL="+mirror.URL+"/simple")
			dir := writeProject(t, map[string]string{
				"pyproject.toml": "[project]\nname = 'a'\nversion = '1'\nrequires-python = '>=3.9'\n" +
					"dependencies = ['six==1.15.0']\n",
				"poetry.toml": "[virtualenvs]\ncreate = false\n",
				"main.py":     "import six\ndef main(): return six.__version__",
			})
			uv(t, dir, lock...)
			replaceIn(t, filepath.Join(dir, "pyproject.toml"), "==", ">=")
			uv(t, dir, lock...)
			wantAnswer(t, c.deployApp(t, dir).open(t, "GET /", nil), 200, "1.15.0")
			if !fetched.Load() {
				t.Error("the mirror was passed by")
			}
		})
	}
}
