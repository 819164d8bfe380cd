package specdir

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"fission.local/fission/pkg/server/api"
)

const identity = "kind: DeploymentConfig\nname: app\nuid: u1\n"

// project is valid. Tests count on its line numbers.
const project = `kind: Environment
metadata: {name: node}
spec:
  runtime: {builtin: node}
---
kind: ArchiveUploadSpec
name: code
include: [hello.js]
---
kind: Package
metadata: {name: hello}
spec:
  environment: {name: node}
  deployment:
    url: archive://code
---
kind: Function
metadata:
  name: hello
spec:
  environment: {name: node}
  package:
    packageref:
      name: hello
  functionTimeout: 30
---
kind: HTTPTrigger
metadata: {name: hello}
spec:
  relativeurl: /hello
  functionref: {type: name, name: hello}
`

// enter makes a project with these specs and further files, and moves into it.
func enter(t *testing.T, specs string, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(append([]string{"specs/id.yaml", identity, "specs/app.yaml", specs, "hello.js", "1"},
		files...), 2) {
		if err := os.MkdirAll(filepath.Dir(pair[0]), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(pair[0], []byte(pair[1]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func load(t *testing.T, path string) *Directory {
	t.Helper()
	d, err := Load(Options{Path: path, Namespace: "here"}, true)
	t.Cleanup(d.Close)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDirectoriesOfEachReleaseDrawNoWarning(t *testing.T) {
	for release, documents := range map[string]int{"0.6": 5, "1.12": 5, "1.20": 8, "1.27": 4} {
		d := load(t, "testdata/fission-"+release+"/specs")
		if len(d.Warnings) > 0 || len(d.Documents) != documents {
			t.Errorf("%s: %d documents, want %d; warnings: %v", release, len(d.Documents), documents, d.Warnings)
		}
		for _, environment := range Objects[*api.Environment](d) {
			if spec := environment.Spec; spec.Runtime.Container != nil ||
				spec.Runtime.PodSpec != nil || spec.Builder.Container != nil {
				t.Errorf("%s: a placeholder is left in %+v", release, spec)
			}
		}
	}
	if got := Objects[*api.Function](load(t, "testdata/fission-1.12/specs"))[0].Spec.Concurrency; got != 5 {
		t.Errorf("Concurrency was read as %d", got)
	}
}

func TestFilesAsUsersSaveThem(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(project, "\n", "\r\n"))
		return text
	}
	enter(t, project)
	want := Objects[api.Object](load(t, "specs"))
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(project, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(project, "\n", "\r"),
		"BOM":             "\ufeff" + project,
		"joined with BOM": "\ufeff" + strings.ReplaceAll(project, "---\n", "---\n\ufeff"),
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"empty documents": "---\n# nothing\n---\n" + strings.ReplaceAll(project, "---\n", "---\n\n--- # more\n") + "---\n",
		"no last newline": strings.TrimSpace(project),
		"trailing spaces": strings.ReplaceAll(project, "\n", " \t\n"),
		"upper-case keys": regexp.MustCompile(`\w+:[ \n]`).ReplaceAllStringFunc(project, strings.ToUpper),
		"cased values": strings.NewReplacer("HTTPTrigger", "httptrigger", "builtin: node",
			"builtin: Node", "type: name", "type: Name", "archive://", "Archive://").Replace(project),
		"anchors": strings.Replace(project, "  functionTimeout: 30\n",
			"  <<: {functionTimeout: 30, environment: {name: overridden}}\n", 1),
		"exported": strings.Replace(project, "  name: hello\nspec", "  name: hello\n"+
			"  uid: x\n  resourceVersion: '7'\nstatus: {anything: 1}\nspec", 1),
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, "", "specs/nested/APP.YML", text)
			d := load(t, "specs")
			if diff := cmp.Diff(want, Objects[api.Object](d)); diff != "" || len(d.Warnings) > 0 {
				t.Errorf("%s\nwarnings: %v", diff, d.Warnings)
			}
		})
	}
}

func TestProblemsNameFileLineAndField(t *testing.T) {
	const last = "name: hello}\n"
	for _, test := range []struct{ old, edited, want string }{
		{"30", "soon", `error app.yaml:25: spec.functionTimeout: expected a whole number, found "soon"`},
		{"30", "1.5", `error app.yaml:25: spec.functionTimeout: expected a whole number`},
		{"30", "99999999999999999999", `error app.yaml:25: spec.functionTimeout: expected a whole number`},
		{"30", "-1", `error app.yaml:25: spec.functionTimeout: Invalid value: -1: must not be negative`},
		{"30", "30\n  functiontimeout: 5", `error app.yaml:26: spec.functionTimeout: is given twice`},
		{"30", "30\n" +
			"  functionTimeout: 5", `error app.yaml:26: not valid YAML: mapping key "functionTimeout" already defined`},
		{"  functionTimeout", "\tfunctionTimeout", `not valid YAML`},
		{"30", "30\n  resources: {limits: {cpu: lots}}", `error app.yaml:26: spec.resources.limits.cpu: expected a quantity`},
		{"30", "30\n  secrets:\n  - name: a\n  - name: B", `error app.yaml:28: spec.secrets[1].name: Invalid value: "B"`},
		{"30", "&loop [*loop]", `not valid YAML: anchor 'loop' value contains itself`},
		{"[hello.js]", "hello.js", `error app.yaml:8: include: expected a list, found "hello.js"`},
		{"[hello.js]", "[helo.js]", `error app.yaml:8: include: no file matches "helo.js"`},
		{"archive://code", "archive://cod",
			`app.yaml:15: spec.deployment.url: no ArchiveUploadSpec is named "cod". Did you mean "code"?`},
		{"archive://code", "https://example.com/a.zip", `error app.yaml:7: name: no package uses archive://code`},
		{"archive://code", "archive://code\n    checksum: {sum: " + strings.Repeat("a", 64) + "}",
			`error app.yaml:16: spec.deployment.checksum.sum: does not match`},
		{"      name: hello", "      name: helo",
			`error app.yaml:24: spec.package.packageref.name: package here/helo is not in the specs. Did you mean "hello"?`},
		{"name, " + last, "name, name: bye}\n",
			`error app.yaml:31: spec.functionref.name: function here/bye is not in the specs`},
		{"  relativeurl: /hello\n", "", `error app.yaml:29: spec.relativeurl: Required value`},
		{"name, " + last, "name, " + last + "---\nkind: Environment\nmetadata: {name: node}\nspec: {runtime: {image: x}}",
			`error app.yaml:34: metadata.name: environment here/node is also defined at app.yaml:2`},
		{"name, " + last, "name, " + last + "---\nkind: HTTPTrigger\nmetadata: {name: b}\n" +
			"spec: {relativeurl: hello, functionref: {name: hello}}",
			`error app.yaml:35: spec.relativeurl: route "hello", at app.yaml:30, takes the same requests`},
		{"name, " + last, "name, " + last + "---\nkind: DeploymentConfig\n" +
			"uid: u2", `error id.yaml:3: uid: a directory is one deployment, and app.yaml:34 gives it another uid`},
		{"name, " + last, "name, " + last + "---\nkind: TimeTrigger\nmetadata: {name: t}\n" +
			"spec: {cron: 0 30 * * *, functionref: {name: hello}}", `error app.yaml:35: spec.cron: Invalid value`},
		{"name, " + last, "name, " + last + "---\nkind: TimeTrigger\nmetadata: {name: t, creationTimestamp: null}\n" +
			"spec: {cron: 0 30 * * *, functionref: {name: hello}}",
			`warning app.yaml:35: spec.cron: "0 30 * * *" is read as up to Fission v1.17`},
		{"functionTimeout", "functionTimout",
			`warning app.yaml:25: spec.functionTimout: unknown field, which is ignored. Did you mean "functionTimeout"?`},
		{"  functionTimeout", "functionTimeout",
			`warning app.yaml:25: functionTimeout: unknown field, which is ignored. Should it be indented`},
		{"30", "30\n  streaming: {protocol: fax}", `app.yaml:26: spec.streaming.protocol: `},
		{"HTTPTrigger", "HTTPTriger",
			`warning app.yaml:27: kind: specs do not deploy a "HTTPTriger", so this document is skipped. ` +
				`Did you mean "HTTPTrigger"?`},
		{"{name: node}\nspec", "{name: nodejs}\n" +
			"spec", `warning app.yaml:13: spec.environment.name: environment here/node is not in the specs`},
	} {
		t.Run(test.want, func(t *testing.T) {
			enter(t, strings.Replace(project, test.old, test.edited, 1))
			d, err := Load(Options{Path: "specs", Namespace: "here"}, true)
			defer d.Close() //nolint:staticcheck // A directory comes with an error too, for its warnings.
			got := "no problem"
			if err != nil {
				got = "error " + err.Error()
			} else if len(d.Warnings) > 0 {
				got = "warning " + d.Warnings[0].String()
			}
			if got = strings.ReplaceAll(got, "specs/", ""); !strings.Contains(got, test.want) {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestNamespaces(t *testing.T) {
	const specs = `kind: Function
metadata: {name: roaming}
spec: {environment: {name: e, namespace: other}, secrets: [{name: s, namespace: other}]}
---
kind: Function
metadata: {name: placed, namespace: there}
spec: {environment: {name: e, namespace: other}, secrets: [{name: s}]}`
	enter(t, specs)
	for force, want := range map[bool]string{
		false: "here here here there other there", true: "here here here here here here",
	} {
		d, err := Read(Options{Path: "specs", Namespace: "here", ForceNamespace: force})
		var got []string
		for _, function := range Objects[*api.Function](d) {
			got = append(got, function.Namespace, function.Spec.Environment.Namespace, function.Spec.Secrets[0].Namespace)
		}
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("force %v: got %v, %v; want %s", force, got, err, want)
		}
	}
}

func TestSkippedFiles(t *testing.T) {
	enter(t, project, "specs/.specignore", "\ufeffdrafts/\r\n*.old.yaml\r\n",
		"specs/drafts/a.yaml", "{", "specs/b.old.yaml", "{", "specs/._app.yaml", "\x00",
		"specs/.#app.yaml", "{", "specs/notes.txt", "{")
	if d := load(t, "specs"); len(d.Documents) != 4 {
		t.Errorf("read %d documents", len(d.Documents))
	}
}

func TestExcludeExcludes(t *testing.T) {
	enter(t, strings.Replace(project, "[hello.js]", "['src/*']\nexclude: ['*.key', src/tests]", 1),
		"src/a.js", "a", "src/.a.js.swp", "x", "src/a.key", "x",
		"src/lib/b.js", "b", "src/lib/b.key", "x", "src/tests/t.js", "x")
	d := load(t, "specs")
	content := Objects[*api.Package](d)[0].Spec.Deployment.Literal
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, file := range archive.File {
		names = append(names, file.Name)
	}
	if want := []string{"a.js", "lib/", "lib/b.js"}; !slices.Equal(names, want) {
		t.Errorf("packed %v, want %v", names, want)
	}
	var watched []string
	for _, folder := range d.Folders()[1:] {
		watched = append(watched, filepath.Base(folder))
	}
	if want := []string{"specs", "src", "lib"}; !slices.Equal(watched, want) {
		t.Errorf("watching %v beside the root, want %v", watched, want)
	}
}

// FuzzParse holds that every problem has a line, and that what is accepted reads the same once written.
func FuzzParse(f *testing.F) {
	files, _ := filepath.Glob("testdata/*/specs/*.yaml")
	for _, file := range files {
		text, _ := os.ReadFile(file)
		f.Add(text)
	}
	f.Add([]byte(project))
	f.Add([]byte("kind: Function\nx: &a {name: b}\n" +
		"metadata: {<<: [*a], labels: *a}\nspec: {podspec: {volumes: [{emptyDir: {}}]}}"))
	parse := func(text []byte) *reader {
		r := newReader(Options{Namespace: "here"})
		r.parse("a.yaml", text)
		r.addPending()
		return r
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		r := parse(text)
		invalid, _ := r.Check(false).(Problems) //nolint:errorlint // Check wraps nothing.
		for _, problem := range slices.Concat(r.problems, r.Warnings, invalid) {
			if problem.File != "a.yaml" || problem.Line < 1 {
				t.Errorf("no place: %s", problem)
			}
		}
		if len(r.problems)+len(invalid) > 0 {
			return
		}
		for _, document := range r.Documents {
			written, err := Marshal(document.Object)
			again := parse(written)
			if err != nil || len(again.problems) > 0 {
				t.Fatalf("%v %v in\n%s", err, again.problems, written)
			}
			if rewritten, _ := Marshal(again.Documents[0].Object); !bytes.Equal(written, rewritten) {
				t.Errorf("wrote\n%s\nand then\n%s", written, rewritten)
			}
		}
	})
}
