package agent

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// probe is an app with one dependency, which has the name of a safe one. It answers with what that saw as it loaded.
type probe struct {
	builtin                  api.Builtin
	appFile, app, file, code string
}

var probes = []probe{{
	builtin: api.Python, appFile: "main.py", file: ".site-packages/idna/__init__.py",
	app: `
import json, os, sys, tempfile
sys.app_began = True
import idna

def app(environ, start):
    start("200 OK", [])
    tempfile.mkdtemp(dir=os.environ["TMPDIR"])
    secrets = os.listdir(os.environ["FISSION_SECRETS_DIR"])
    return [json.dumps({**idna.seen, "App": "APP", "Root": os.getcwd(), "Listed": secrets == []}).encode()]
`,
	code: `
import os, sys
seen = {"Early": not hasattr(sys, "app_began"), "Mode": os.environ.get("MODE", ""), "Version": "VERSION",
        "File": __file__, "Peeked": False}
try:
    seen["Peeked"] = bool(open(os.environ.get("PEEK", "")).read())
except OSError:
    pass
`,
}, {
	builtin: api.Node, appFile: "index.js", file: "node_modules/cors/index.js",
	app: `
globalThis.appBegan = true;
const fs = require('fs'), seen = require('cors');
require('http').createServer((_, response) => {
  fs.mkdtempSync(require('os').tmpdir() + '/');
  const Listed = fs.readdirSync(process.env.FISSION_SECRETS_DIR).length === 0;
  response.end(JSON.stringify({ ...seen, App: 'APP', Root: process.cwd(), Listed }));
}).listen(8080);`,
	code: `
module.exports = { Early: !globalThis.appBegan, Mode: process.env.MODE, Version: 'VERSION', File: __filename };
try { module.exports.Peeked = !!require('fs').readFileSync(process.env.PEEK); } catch {}`,
}}

type seen struct {
	Early, Peeked, Listed          bool
	Mode, Version, App, File, Root string
}

func (p probe) archive(app, version string, more files) api.Archive {
	content := files{
		p.appFile: strings.Replace(p.app, "APP", app, 1), p.file: strings.Replace(p.code, "VERSION", version, 1),
	}
	content["padding"] = strings.Repeat(" ", smallTreeBytes) // As a real app's do, its instances then share a folder.
	maps.Copy(content, more)
	return zipped(content)
}

func anApp(load *workload.Load) {
	load.Key, load.Function.Spec.Kind = workload.Key{Namespace: "default", Name: load.Function.Name}, api.App
}

func saved(load *workload.Load) { load.Saved = true }

func writes(what api.Writes) option {
	return func(load *workload.Load) { load.Function.Spec.Writes, load.Version = what, load.Code.SHA256() }
}

func withData(config *Config, _ *api.Environment) { config.DataDir = filepath.Join(config.Dir, "data") }

// startAndStop returns what one instance has seen.
func (r *rig) startAndStop(t *testing.T, code api.Archive, options ...option) (got seen) {
	t.Helper()
	app := r.mustLoad(t, code, append(options, anApp)...)
	defer app.Stop()
	answer := app.call(t, "GET /", nil)
	if err := json.Unmarshal([]byte(answer.text), &got); err != nil || !got.Listed {
		t.Fatalf("the app answered %q, %s", answer.text, answer.cause)
	}
	if !strings.HasPrefix(got.File, got.Root+"/") {
		t.Errorf("the dependency is %s, outside the app's folder %s", got.File, got.Root)
	}
	return got
}

// awaitTemplate returns the one template, once no other can take its place.
func (r *rig) awaitTemplate(t *testing.T) workload.Warm {
	t.Helper()
	r.awaitRest(t)
	warm := r.host.Warm()
	if len(warm) != 1 || warm[0].Saves <= 0 || warm[0].Function.Name != "hello" {
		t.Fatalf("the templates are %+v", warm)
	}
	return warm[0]
}

// awaitRest is for a rig whose instances have all ended.
func (r *rig) awaitRest(t *testing.T) {
	t.Helper()
	all := r.host.templates
	eventually(t, "the making of templates to end", func() bool {
		all.mu.Lock()
		defer all.mu.Unlock()
		return len(all.models) == 0
	})
}

func awaitEnd(t *testing.T, warm workload.Warm) {
	t.Helper()
	eventually(t, "the template's process to end", func() bool { return unix.Kill(warm.PIDs[0], 0) != nil })
}

func (s seen) want(t *testing.T, early bool, app, version, mode string) {
	t.Helper()
	if s.Early != early || s.App != app || s.Version != version || s.Mode != mode {
		t.Errorf("got %+v, want Early %t, App %q, Version %q and Mode %q", s, early, app, version, mode)
	}
}

func forEachProbe(t *testing.T, test func(*testing.T, probe, *rig)) {
	for _, p := range probes {
		t.Run(string(p.builtin), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, p.builtin, withData)
			if !r.runtime.Interpreter.Preloads {
				t.Skip("the runtime has no templates on this system")
			}
			test(t, p, r)
		})
	}
}

func TestATemplateServesOnlyTheStartThatItWasMadeFor(t *testing.T) {
	forEachProbe(t, func(t *testing.T, p probe, r *rig) {
		code, mode := p.archive("a", "1", nil), variable("MODE", "x")
		r.startAndStop(t, code, mode).want(t, false, "a", "1", "x")
		r.awaitTemplate(t)
		r.startAndStop(t, code, mode).want(t, true, "a", "1", "x")

		old := r.awaitTemplate(t)
		r.startAndStop(t, code, variable("MODE", "y")).want(t, false, "a", "1", "y")
		awaitEnd(t, old)
		r.awaitTemplate(t)
		code = p.archive("a", "2", nil)
		r.startAndStop(t, code, variable("MODE", "y")).want(t, false, "a", "2", "y")

		// The app itself may change a dependency.
		r.awaitTemplate(t)
		got := r.startAndStop(t, code, variable("MODE", "y"))
		r.awaitTemplate(t)
		if err := os.WriteFile(got.File, []byte(strings.Replace(p.code, "VERSION", "three", 1)), 0o644); err != nil {
			t.Fatal(err)
		}
		r.startAndStop(t, code, variable("MODE", "y")).want(t, false, "a", "three", "y")

		r.awaitTemplate(t)
		namesake := func(load *workload.Load) { load.Function.UID = "another" }
		if r.templateFor(t.Context(), r.newLoad(code, variable("MODE", "y"), anApp, namesake)) != nil {
			t.Error("a new function of the same name gets the template")
		}
	})
}

func TestASaveStartsFromATemplateWhileItsDependenciesStay(t *testing.T) {
	for _, what := range []api.Writes{api.RefuseWrites, api.KeepWrites} {
		t.Run(string(what), func(t *testing.T) {
			forEachProbe(t, func(t *testing.T, p probe, r *rig) {
				r.startAndStop(t, p.archive("a", "1", nil), saved, writes(what)).want(t, false, "a", "1", "")
				r.awaitTemplate(t)
				r.startAndStop(t, p.archive("b", "1", nil), saved, writes(what)).want(t, true, "b", "1", "")
				r.awaitTemplate(t)
				r.startAndStop(t, p.archive("b", "2", nil), saved, writes(what)).want(t, false, "b", "2", "")
				r.awaitTemplate(t)
				// A release is tried by a plain start.
				r.startAndStop(t, p.archive("c", "2", nil), writes(what)).want(t, false, "c", "2", "")
			})
		})
	}
}

func TestOnlyTheInstanceOfATemplateHoldsTheAppsData(t *testing.T) {
	forEachProbe(t, func(t *testing.T, p probe, r *rig) {
		code, keep := p.archive("a", "1", nil), writes(api.KeepWrites)
		r.startAndStop(t, code, keep)
		r.awaitTemplate(t)
		folder, _ := r.host.folderOf(r.newLoad(code))
		lock, err := os.Open(filepath.Join(string(folder), "lock"))
		if err != nil {
			t.Fatal(err)
		}
		defer lock.Close()
		if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			t.Fatalf("the template holds the data: %v", err)
		}
		_ = unix.Flock(int(lock.Fd()), unix.LOCK_UN)

		app := r.mustLoad(t, code, keep, anApp)
		wantText(t, strings.ReplaceAll(app.call(t, "GET /", nil).text, " ", ""), `"Early":true`)
		// The agent's own share would go with a killed server.
		descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fdinfo/*", app.PID))
		hasLock := func(path string) bool {
			info, _ := os.ReadFile(path)
			return strings.Contains(string(info), "FLOCK")
		}
		if err != nil || len(descriptors) > 0 && !slices.ContainsFunc(descriptors, hasLock) {
			t.Errorf("the instance has no share in the lock (%v)", err)
		}
	})
}

func TestATemplateIsConfinedLikeItsApp(t *testing.T) {
	forEachProbe(t, func(t *testing.T, p probe, r *rig) {
		if r.host.config.Confinement == nil {
			t.Skip("this system cannot confine")
		}
		other := func(load *workload.Load) { load.Function.Name = "other" }
		foreign := r.startAndStop(t, p.archive("other", "1", nil), other).File
		r.awaitRest(t)
		r.host.DropWarm(r.host.Warm()[0].ID)
		for path, readable := range map[string]bool{foreign: false, "/etc/passwd": true} {
			code := p.archive("a", "1", nil)
			r.startAndStop(t, code, variable("PEEK", path))
			r.awaitTemplate(t)
			if got := r.startAndStop(t, code, variable("PEEK", path)); !got.Early || got.Peeked != readable {
				t.Errorf("with %s, the dependency saw %+v", path, got)
			}
		}
	})
}

func TestATemplateEndsWhenItIsDroppedOrItsPoolIsEmptied(t *testing.T) {
	forEachProbe(t, func(t *testing.T, p probe, r *rig) {
		code := p.archive("a", "1", nil)
		r.startAndStop(t, code)
		warm := r.awaitTemplate(t)
		app := r.mustLoad(t, code, anApp)
		r.host.DropWarm(warm.ID)
		wantText(t, strings.ReplaceAll(app.call(t, "GET /", nil).text, " ", ""), `"Early":true`)
		app.Stop()
		awaitEnd(t, warm)

		code = p.archive("b", "1", nil)
		r.startAndStop(t, code)
		warm = r.awaitTemplate(t)
		r.host.DropWarm(warm.ID)
		awaitEnd(t, warm)
		r.startAndStop(t, code).want(t, false, "b", "1", "")
		r.awaitRest(t)
		if len(r.host.Warm()) > 0 {
			t.Error("a template that was dropped is made again at once")
		}

		code = p.archive("c", "1", nil)
		r.startAndStop(t, code)
		warm = r.awaitTemplate(t)
		r.KeepSpares(0)
		awaitEnd(t, warm)
		r.startAndStop(t, code)
		r.awaitRest(t)
		if len(r.host.Warm()) > 0 {
			t.Error("an empty pool has a template")
		}

		r.KeepSpares(1)
		r.startAndStop(t, code)
		warm = r.awaitTemplate(t)
		r.host.Close()
		if unix.Kill(warm.PIDs[0], 0) == nil {
			t.Error("the template has outlived its host")
		}
	})
}

func TestATemplateRunsNoCodeOfTheAppAndNoUnknownPackage(t *testing.T) {
	forEachProbe(t, func(t *testing.T, p probe, r *rig) {
		// The dependency imports each of these. Another way in is a variable.
		cases := map[string]files{"import own\n": {"own.py": ""}, "import unknown\n": {".site-packages/unknown.py": ""}}
		preloading := variable("PYTHONPATH", ".")
		if p.builtin == api.Node {
			cases = map[string]files{"require('../../own');": {"own.js": ""}}
			preloading = variable("NODE_OPTIONS", "--require ./own.js")
		}
		check := func(code api.Archive, options ...option) {
			r.startAndStop(t, code, options...)
			r.awaitRest(t)
			if len(r.host.Warm()) > 0 {
				t.Error("there is a template")
			}
		}
		for line, more := range cases {
			more[p.file] = line + p.code
			check(p.archive("a", "1", more))
		}
		check(p.archive("b", "1", files{"own.js": ""}), preloading)
	})
}
