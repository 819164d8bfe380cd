package procfile_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"fission.local/fission/internal/runtimes/procfile"
)

func read(t *testing.T, name, text string) (procfile.File, error) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return procfile.Read(dir)
}

func TestAFileAsUsersSaveItGivesTheSameProcesses(t *testing.T) {
	const clean = "web: serve -b 0.0.0.0:$PORT\nrelease: migrate\nmail_out: send\nclock: tick\n"
	want := procfile.File{
		Web: "serve -b 0.0.0.0:$PORT", Release: "migrate", Workers: map[string]string{"mail_out": "send", "clock": "tick"},
	}
	for name, text := range map[string]string{
		"Procfile": clean,
		"procfile": "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"PROCFILE": "# worker: off\n\nclock: old\n" +
			strings.NewReplacer("web: ", " Web :", "release", "Release").Replace(clean),
	} {
		if got, err := read(t, name, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestALineThatCannotBeReadIsNamed(t *testing.T) {
	for _, line := range []string{"node jobs.js", "worker:", "web:", "my jobs: node jobs.js", "serve -b :80"} {
		_, err := read(t, "Procfile", "web: serve\n"+line)
		if err == nil || !strings.HasPrefix(err.Error(), "Procfile:2: ") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}
