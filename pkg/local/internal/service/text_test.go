package service

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
)

func TestSystemdReadsTheUnitAsItIsMeant(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has systemd")
	}
	prereq.Programs(t, "systemd-analyze")
	folder := t.TempDir()
	program, home := filepath.Join(folder, "my 100% $fission"), `/srv/a "b" %h $HOME \ ;`
	if err := os.WriteFile(program, []byte("#!/bin/sh\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	t.Setenv("LANG", `a "%b" $c`)
	for _, unit := range []Unit{{Name: "system.service"}, {Name: "user.service", User: true}} {
		text, err := unit.Text(home, program, "server", home)
		if err == nil {
			err = os.WriteFile(filepath.Join(folder, unit.Name), []byte(text), 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		verify := func(level string) string {
			command := exec.Command("systemd-analyze", "verify", "--man=no", filepath.Join(folder, unit.Name))
			command.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL="+level)
			output, err := command.CombinedOutput()
			if err != nil {
				t.Fatalf("%v\n%s\n%s", err, output, text)
			}
			return string(output)
		}
		// A line that systemd ignores gets only a warning.
		if warnings := verify("warning"); strings.Contains(warnings, unit.Name) {
			t.Errorf("%s\n%s", warnings, text)
		}
		wanted := []string{`Environment: LANG=a "%b" $c`, `server "/srv/a \"b\" %h \$\$HOME \\ ;"`, "KillMode: mixed"}
		if !unit.User {
			wanted = append(wanted, "RequiresMountsFor: "+home)
		}
		parsed := verify("debug")
		for _, want := range wanted {
			if !strings.Contains(parsed, want) {
				t.Errorf("systemd has not read %s from:\n%s", want, text)
			}
		}
	}
}

func TestPathsThatCannotLastAreRefused(t *testing.T) {
	for _, paths := range [][2]string{
		{"/home/a", `/bin/it's`}, {"/home/a\nExecStop=x", "/bin/fission"}, {"/home/a", "/tmp/go-build12/b001/exe/fission"},
	} {
		if text, err := (Unit{}).Text(paths[0], paths[1]); err == nil {
			t.Errorf("%q gives:\n%s", paths, text)
		}
	}
}
