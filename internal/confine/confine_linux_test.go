package confine

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
)

// newPolicy has a home and an installation in one folder, which it returns.
func newPolicy(t *testing.T, files ...string) (*Policy, string) {
	root := t.TempDir()
	for _, name := range files {
		path := filepath.Join(root, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o755) != nil {
			t.Fatal("cannot write", path)
		}
	}
	t.Setenv("HOME", root+"/home")
	t.Setenv("PATH", strings.ReplaceAll("@/home/bin:@/home/.local/bin:@/opt/bin:@/home:/usr/bin:/bin", "@", root))
	policy, err := New(root+"/opt/fission", nil)
	if err != nil {
		t.Fatal(err)
	}
	if policy == nil {
		prereq.Missing(t, "this kernel has no Landlock")
	}
	return policy, root
}

func succeeds(t *testing.T, policy *Policy, rules Rules, script string) bool {
	command := exec.Command("/bin/sh", "-c", script)
	if err := policy.Start(command, rules); err != nil {
		t.Fatal(err)
	}
	return command.Wait() == nil
}

func TestAToolchainOpensNothingPrivateAroundIt(t *testing.T) {
	readable := map[string]bool{
		"home/bin/node": true, "home/lib/a": true, "home/.local/bin/uv": true, "home/.local/lib/a": true,
		"opt/bin/java": true, "opt/conf/a": true, "home/.ssh/id": false, "home/a": false, "home/.local/share/keys/a": false,
		"opt/fission/token": false,
	}
	var names []string
	for name := range readable {
		names = append(names, name)
	}
	policy, root := newPolicy(t, names...)
	for name, want := range readable {
		if got := succeeds(t, policy, Rules{}, "cat "+filepath.Join(root, name)); got != want {
			t.Errorf("reading %s: %v", name, got)
		}
	}
	// A folder that is granted to all cannot be turned into a way to another.
	if os.RemoveAll(root+"/opt/conf") != nil || os.Symlink("fission", root+"/opt/conf") != nil {
		t.Fatal("cannot make the link")
	}
	if succeeds(t, policy, Rules{}, "cat "+root+"/opt/conf/token") {
		t.Error("the link opened the installation's files")
	}
}

func TestEachVersionOfLandlockEnforcesItsLevel(t *testing.T) {
	policy, root := newPolicy(t, "own/a/file", "own/b/file", "code/file", "other/file")
	rules := Rules{Read: []string{root + "/code"}, Write: []string{root + "/own"}}
	for ; policy.abi >= filesABI; policy.abi-- {
		for script, want := range map[string]bool{
			"cat code/file": true, "ln own/a/file own/b/link && rm own/b/link": true, "cat other/file": false,
			"echo >> code/file": false, "touch code/new": false, "kill -0 $PPID": policy.Level() == Files,
		} {
			if got := succeeds(t, policy, rules, "cd "+root+" && "+script); got != want {
				t.Errorf("with version %d, %s: %v", policy.abi, script, got)
			}
		}
	}
	if _, err := os.ReadFile(root + "/other/file"); err != nil {
		t.Errorf("this process was confined too: %v", err)
	}
}

func TestARefusalsPathIsFoundInEachLanguagesWords(t *testing.T) {
	for text, want := range map[string]string{
		"Error: EACCES: permission denied, open '/etc/a'":           "/etc/a",
		"PermissionError: [Errno 13] Permission denied: '/etc/a'":   "/etc/a",
		"POST /upload: open /etc/a: permission denied":              "/etc/a",
		"POST /upload: open notes.txt: permission denied":           "",
		"/bin/sh: 1: cannot create notes.txt: Permission denied":    "",
		"at /etc/a\nEACCES: permission denied, mkdir '/var/app/up'": "",
	} {
		if got := PathOutside(text, "/var/app"); got != want || !ShowsRefusal(text) {
			t.Errorf("%s: got %q", text, got)
		}
	}
	if ShowsRefusal("ERROR: permission denied for table users") {
		t.Error("a database's error was taken for a file's")
	}
}
