package specdir

import (
	"archive/zip"
	"bytes"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestTabsAndOtherEncodingsAreNamedAtTheirLine(t *testing.T) {
	const tab = "not valid YAML: this line is indented with a tab"
	const ansi = "this line is not UTF-8, but probably Windows-1252"
	for _, test := range []struct{ file, text, want string }{
		{"specs/x.yaml", "kind: Function\nmetadata:\n\tname: a\n", "x.yaml:3: " + tab},
		{"specs/x.yaml", "kind: Function\nmetadata:\n  name: a\n\tlabels: {}\n", "x.yaml:4: " + tab},
		{"specs/x.yaml", "kind: Function\nspec:\n  a: 'b'\n  \tc: d\n", "x.yaml:4: " + tab},
		{"specs/x.yaml", "kind: Function\nspec:\n  list:\n  - a\n\n\t- b\n", "x.yaml:6: " + tab},
		{"specs/x.yaml", "kind: @\n\ta: b\n", "x.yaml:1: not valid YAML: found character"},
		{"specs/x.yaml", "kind: Function\r\n\r\n# caf\xe9\r\n", "x.yaml:3: " + ansi},
		{"specs/x.yaml", "k\x00i\x00n\x00d\x00", "x.yaml:1: this line has a zero byte, as UTF-16"},
		{"specs/.specignore", "# caf\xe9\nold.yaml\ncaf\xe9.yaml\n", ".specignore:3: " + ansi},
		{".fissionignore", "# caf\xe9\ncaf\xe9.key\n", ".fissionignore:2: " + ansi},
	} {
		enter(t, project, test.file, test.text)
		d, err := Load(Options{Path: "specs", Namespace: "here"}, true)
		d.Close()
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got %v, want %s", test.text, err, test.want)
		}
	}
}

func TestASingleZipIsLookedForInTheWorkingDirectoryFirst(t *testing.T) {
	zipOf := func(name string) string {
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		if _, err := archive.Create(name); err != nil || archive.Close() != nil {
			t.Fatal(err)
		}
		return content.String()
	}
	here, beside := zipOf("here"), zipOf("beside")
	for _, test := range []struct {
		files    []string
		want     string
		warnings int
	}{
		{[]string{"code.zip", here}, here, 0},
		{[]string{"app/code.zip", beside}, beside, 0},
		{[]string{"code.zip", here, "app/code.zip", beside}, here, 1},
		{[]string{"code.zip", "no zip", "app/code.zip", beside}, beside, 0},
	} {
		enter(t, "", append(test.files, "app/specs/id.yaml", identity,
			"app/specs/app.yaml", strings.Replace(project, "hello.js", "code.zip", 1))...)
		d := load(t, "app/specs")
		if got := Objects[*api.Package](d)[0].Spec.Deployment.Literal; string(got) != test.want ||
			len(d.Warnings) != test.warnings {
			t.Errorf("with %s: got %q and the warnings %v", test.files[0], got, d.Warnings)
		}
	}
}

func TestATenantIsSkippedByName(t *testing.T) {
	enter(t, project+"---\n{kind: FissionTenant, metadata: {name: a}, spec: {namespace: a}}")
	d := load(t, "specs")
	if len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0].Message, "every namespace") || len(d.Misspelt) > 0 {
		t.Errorf("got the warnings %v", d.Warnings)
	}
}
