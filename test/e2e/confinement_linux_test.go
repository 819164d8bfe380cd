package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/testutil/prereq"
)

// userCluster is run by an ordinary user, whose home has keys, settings and a toolchain.
type userCluster struct {
	*cluster
	// root holds all of that user's files.
	root string
}

func (u userCluster) path(name string) string { return filepath.Join(u.root, name) }

func newUserCluster(t *testing.T, files map[string]string) userCluster {
	c := embedded.unstarted(t)
	root, err := os.MkdirTemp("/var/tmp", "user")
	must(t, err)
	u := userCluster{c.in("default"), root}
	for name, content := range files {
		save(t, u.path(name), content)
	}
	must(t, os.Link(c.program, u.path("program")))
	const nobody = 65534
	launch := "exec "
	if os.Geteuid() == 0 {
		prereq.Programs(t, "setpriv")
		launch += fmt.Sprintf("setpriv --reuid %d --regid %[1]d --clear-groups ", nobody)
	}
	save(t, u.path("fission"), "#!/bin/sh\ncd / && "+launch+shellescape.Quote(u.path("program"))+` "$@"`)
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && path != u.path("program") && os.Geteuid() == 0 {
			err = os.Chown(path, nobody, nobody)
		}
		if err == nil {
			err = os.Chmod(path, 0o755)
		}
		return err
	}))
	u.program, u.home = u.path("fission"), u.path("home/.fission")
	u.extraVariables = []string{
		"HOME=" + u.path("home"), "PYENV_ROOT=", "XDG_CONFIG_HOME=", "CARGO_HOME=",
		"PATH=" + u.path("home/conda/bin") + ":" + os.Getenv("PATH"),
	}
	t.Cleanup(func() {
		if err := u.remove(); err != nil {
			t.Error(err)
		}
		must(t, confine.RemoveAll(root))
	})
	return u
}

func (c *cluster) confinement(t *testing.T) confine.Level {
	var status struct{ Confinement confine.Level }
	must(t, json.Unmarshal([]byte(c.run(t, "status", "-o", "json")), &status))
	return status.Confinement
}

func (c *cluster) textOf(t *testing.T, function, query string) string {
	t.Helper()
	response, err := http.Get(c.functionURL(function) + query)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s answered %s and %v: %s", function, response.Status, err, text)
	}
	return string(text)
}

func TestAnOrdinaryUsersFunctionsAndBuildsAreConfined(t *testing.T) {
	t.Parallel()
	prereq.Programs(t, "node", "python3", "go")
	// Another cluster compiles, since a new user would begin with the standard library.
	builder, compiled := embedded.private(t), filepath.Join(t.TempDir(), "dump")
	builder.run(t, "secret", "create", "key", "--from-literal", "value=secret")
	builder.run(t, "fn", "create", "go", "--code", "testdata/confined/probe.go", "--secret", "key")
	builder.run(t, "dump", "--file", compiled, "--secrets")
	files := map[string]string{"build/main.sh": "echo built"}
	for _, path := range []string{"testdata/confined/probe.js", "testdata/confined/probe.py", compiled} {
		content, err := os.ReadFile(path)
		must(t, err)
		files[filepath.Base(path)] = string(content)
	}
	keys := strings.Fields(".ssh/id .aws/credentials .kube/config .config/gh/hosts.yml .cargo/credentials.toml notes.txt")
	tools := strings.Fields(".nvm/versions/node/v1/lib/a .rustup/toolchains/a .cargo/bin/cargo conda/bin/ruby conda/lib/a")
	for _, name := range append(append([]string{".npmrc", "shared/a"}, keys...), tools...) {
		files["home/"+name] = ""
	}
	u := newUserCluster(t, files)
	if _, err := u.try("up", "--driver", "embedded", "--allow-path", u.path("home")); !strings.Contains(fmt.Sprint(err),
		"would open Fission's own files") {
		t.Fatalf("allowing the folder around the installation gave %v", err)
	}
	must(t, u.up("--allow-path", u.path("home/shared")))
	must(t, u.up()) // The setting is kept.
	level := u.confinement(t)
	if level == confine.None {
		prereq.Missing(t, "this kernel has no Landlock")
	}
	wantParts(t, u.run(t, "status"), "Confined:", string(level))
	outside, err := net.Listen("unix", u.path("socket"))
	must(t, err)
	defer outside.Close()
	must(t, os.Chmod(u.path("socket"), 0o777))

	u.run(t, "restore", "--file", u.path("dump"))
	u.run(t, "fn", "create", "node", "--code", u.path("probe.js"), "--secret", "key")
	u.run(t, "fn", "create", "python", "--code", u.path("probe.py"), "--secret", "key")
	try := func(t *testing.T, function, action, with string) string {
		return u.textOf(t, function, "?"+url.Values{"do": {action}, "with": {with}}.Encode())
	}
	server := strconv.Itoa(u.status(t).PID)
	for function, other := range map[string]string{"node": "python", "python": "go", "go": "node"} {
		t.Run(function, func(t *testing.T) {
			folder := func(of, variable string) string { return try(t, of, "variable", variable) }
			shared := "/tmp/" + filepath.Base(u.root) + function
			defer os.Remove(shared)
			allowed := [][2]string{
				{"write", "own.txt"}, {"write", folder(function, "TMPDIR") + "/a"}, {"write", folder(function, "HOME") + "/b"},
				{"read", folder(function, "FISSION_SECRETS_DIR") + "/default/key/value"}, {"read", "/etc/passwd"},
				{"write", u.path("home/shared/" + function)}, {"write", shared}, {"write", "/dev/null"},
			}
			refused := [][2]string{
				{"read", u.home + "/embedded/server.json"}, {"read", u.home + "/embedded/data/state.db"}, {"list", u.home},
				{"list", u.path("home")}, {"read", u.path("home/.npmrc")}, {"write", u.path("home/.rustup/toolchains/a")},
				{"read", folder(other, "FISSION_SECRETS_DIR") + "/default/key/value"}, {"list", folder(other, "TMPDIR")},
				{"list", folder(other, "FISSION_CODE_DIR")}, {"write", folder(other, "FISSION_CODE_DIR") + "/a"},
				{"read", "/proc/" + server + "/environ"}, {"list", "/proc/" + server + "/root/"},
			}
			for _, name := range keys {
				refused = append(refused, [2]string{"read", u.path("home/" + name)})
			}
			for _, name := range tools {
				allowed = append(allowed, [2]string{"read", u.path("home/" + name)})
			}
			if level != confine.Files {
				refused = append(refused, [2]string{"signal", server})
			}
			if level == confine.Full {
				refused = append(refused, [2]string{"connect", u.path("socket")})
			}
			for _, access := range allowed {
				if got := try(t, function, access[0], access[1]); got != "ok" {
					t.Errorf("%s: %s", access, got)
				}
			}
			for _, access := range refused {
				got := strings.ToLower(try(t, function, access[0], access[1]))
				if !strings.Contains(got, "permi") && !strings.Contains(got, "eperm") && !strings.Contains(got, "eacces") {
					t.Errorf("%s was not refused: %s", access, got)
				}
			}
			eventually(t, func() error {
				if log := u.run(t, "fn", "log", function, "--recordcount", "200"); !strings.Contains(log, "--allow-path") {
					return fmt.Errorf("the log has no advice:\n%s", log)
				}
				return nil
			})
		})
	}
	t.Run("builds", func(t *testing.T) { checkConfinedBuilds(t, u) })
}

func checkConfinedBuilds(t *testing.T, u userCluster) {
	u.run(t, "env", "create", "sh", "--runtime", "binary")
	build := func(verb, name, script string) error {
		_, err := u.try("pkg", verb, name, "--env", "sh", "--src", u.path("build"), "--buildcmd", script)
		return err
	}
	const deliver = ` && cp -r "$SRC_PKG" "$DEPLOY_PKG"`
	must(t, build("create", "one", "cat ~/.npmrc ~/.rustup/toolchains/a && touch ~/cached $TMPDIR/a"+deliver))
	must(t, build("update", "one", "test -f ~/cached"+deliver))
	must(t, build("create", "two", "test ! -f ~/cached"+deliver))
	for name, script := range map[string]string{
		"key":      "cat " + u.path("home/.ssh/id") + deliver,
		"token":    "cat " + u.home + "/embedded/server.json" + deliver,
		"settings": "echo registry=mine >> ~/.npmrc" + deliver,
		"caches":   "ls ~/../.." + deliver,
		"tools":    "touch " + u.home + "/embedded/data/building/shared/binary/tools/a" + deliver,
	} {
		wantParts(t, fmt.Sprint(build("create", name, script)), "Permission denied", "--allow-path")
	}
	// The server packs the result, and must not follow the link.
	if build("create", "link", "ln -s "+u.home+`/embedded/server.json "$DEPLOY_PKG"`) == nil {
		t.Error("a link to the server's token was deployed")
	}
	// The server keeps what a build has installed, and must not follow a link to the tools that all apps share.
	tools := u.home + "/embedded/data/building/shared/node/tools"
	source := u.path("linking")
	manifest := fmt.Sprintf(`{"dependencies": {"a": "file:a"}, "scripts": {"postinstall": %q}}`,
		"rm -rf ~/../node/layers && ln -s "+tools+" ~/../node/layers")
	must(t, os.MkdirAll(source+"/a", 0o755))
	must(t, os.WriteFile(source+"/a/package.json", []byte(`{"name": "a", "version": "1.0.0"}`), 0o644))
	must(t, os.WriteFile(source+"/package.json", []byte(manifest), 0o644))
	u.run(t, "env", "create", "linking", "--runtime", "node")
	_, err := u.try("pkg", "create", "linking", "--env", "linking", "--src", source)
	wantParts(t, fmt.Sprint(err), "permission denied")
	if written, _ := os.ReadDir(tools); len(written) > 0 {
		t.Errorf("the shared tools have %v", written)
	}
}
