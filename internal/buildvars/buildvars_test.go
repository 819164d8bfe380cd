package buildvars

import (
	"archive/zip"
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"fission.local/fission/pkg/server/api"
)

func needsOf(t *testing.T, files map[string]string) Needs {
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for name, text := range files {
		file, _ := archive.Create(name)
		fmt.Fprint(file, text)
	}
	path := filepath.Join(t.TempDir(), "source.zip")
	if archive.Close() != nil || os.WriteFile(path, content.Bytes(), 0o600) != nil {
		t.Fatal("cannot write the archive")
	}
	return NeedsOf(path, false)
}

func TestABuildGetsOnlyWhatItsSourceAsksFor(t *testing.T) {
	var app App
	for name := range strings.FieldsSeq("DATABASE_URL NPM_TOKEN PUBLIC_KEY VITE_API") {
		app.Env = append(app.Env, api.EnvVar{Name: name})
	}
	for _, c := range []struct {
		want  string
		files map[string]string
	}{
		{"", map[string]string{"package.json": "{}", "notes.txt": "${NPM_TOKEN}"}},
		{"", map[string]string{".npmrc": "# ${NPM_TOKEN}", "node_modules/a/.npmrc": "a=${DATABASE_URL}"}},
		{"VITE_API=", map[string]string{"package.json": "\uFEFF" + `{"scripts": {"build": "x"}}`}},
		{"PUBLIC_KEY=", map[string]string{"web/package.json": `{"devDependencies": {"astro": "5"}}`}},
		{"NPM_TOKEN=", map[string]string{".yarnrc.yml": "npmAuthToken: ${NPM_TOKEN:-}\r\n"}},
		{"NPM_TOKEN=", map[string]string{"Requirements/base.TXT": "-i https://a:${NPM_TOKEN}@index.invalid"}},
	} {
		if got := strings.Join(needsOf(t, c.files).Select(app).List(nil), " "); got != c.want {
			t.Errorf("%v gets %q, want %q", c.files, got, c.want)
		}
	}
}

func TestFunctionsThatDisagreeGiveTheirPackageNeitherValue(t *testing.T) {
	one := App{BuildEnv: []api.EnvVar{{Name: "A", Value: "1"}, {Name: "B", Value: "1"}}}
	other := App{BuildEnv: []api.EnvVar{{Name: "A", Value: "2"}}}
	values := Needs{}.Select(one, other, one)
	if got := values.List(nil); !slices.Equal(got, []string{"B=1"}) || !slices.Equal(values.Conflicts, []string{"A"}) {
		t.Errorf("got %q, and the conflicts %q", got, values.Conflicts)
	}
}

func TestNoLoginIsLeftInAText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		token := rapid.StringMatching(`[a-w0-9+=_-]{4,40}`).Draw(t, "token")
		forms := []string{"%s", "https://ci:%s@a.invalid/", "https://%s@a.invalid"}
		value := fmt.Sprintf(rapid.SampledFrom(forms).Draw(t, "form"), token)
		text := rapid.String().Draw(t, "before") + value + rapid.String().Draw(t, "after")
		hidden := Values{Logins: map[string]string{"CORP": value}}.Secrets().Hide(text)
		if strings.Contains(hidden, token) || len(hidden) != len(text) {
			t.Fatalf("%q became %q", text, hidden)
		}
	})
}

func TestFilesKeepAddressesAndOrdinaryWords(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "program")
	if err := os.WriteFile(path, []byte("password registry1.invalid t0k3n-1234"), 0o700); err != nil {
		t.Fatal(err)
	}
	logins := map[string]string{"PASS": "password", "NPM_HOST": "registry1.invalid", "NPM_TOKEN": "t0k3n-1234"}
	_, err := Values{Logins: logins}.Secrets().HideIn(dir)
	text, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	if err != nil || string(text) != "password registry1.invalid xxxxxxxxxx" || info.Mode() != 0o700 {
		t.Errorf("got %q with %v, and %v", text, info.Mode(), err)
	}
}
