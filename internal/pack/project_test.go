package pack

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"fission.local/fission/internal/prereq"
)

func fileNames(files *Files) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(files.entries)) {
		if !files.entries[name].mode.IsDir() {
			names = append(names, name)
		}
	}
	return names
}

func TestAProjectShipsOnlyItsSource(t *testing.T) {
	for _, c := range []struct {
		name, root, include, want string
		files                     tree
	}{
		{name: "env files and virtualenvs", include: ".", want: "app.py env/settings.py", files: tree{
			"app.py": "", ".env": "", ".ENV.local": "", "deep/.envrc": "", ".fissionignore": "!.env", "env/settings.py": "",
			"tools/pyvenv.cfg": "", "tools/bin/python": "-> /usr/bin/python3",
		}},
		{name: "an ignore file from Windows", include: ".", want: ".gitignore a.js", files: tree{
			".gitignore": "\ufeffdist/\r\n*.log \r\n", "a.js": "", "dist/a.js": "", "x.log": "",
		}},
		{name: "ours overrides git's", include: ".", want: ".gitignore dist/a.js", files: tree{
			".gitignore": "dist\n*.map", ".fissionignore": "!dist\nnotes", "dist/a.js": "", "dist/a.map": "", "notes": "",
		}},
		{name: "the repository around it", root: "apps/web", include: ".", want: "a.js", files: tree{
			".git/info/exclude": "mine", ".gitignore": "*.key\n/apps/web/out", "apps/.gitignore": "tmp/",
			"apps/web/a.js": "", "apps/web/a.key": "", "apps/web/out": "", "apps/web/tmp/x": "", "apps/web/mine": "",
		}},
		{name: "a repository that ignores it", root: "code/web", include: ".", want: "a.js", files: tree{
			".git/HEAD": "", ".gitignore": "*", "code/web/a.js": "",
		}},
		{name: "no repository", root: "web", include: ".", want: "a.js", files: tree{".gitignore": "*.js", "web/a.js": ""}},
		{
			name: "a workspace", include: "apps/[web] libs/a package.json tsconfig*.json .npmrc",
			want: "apps/[web]/a.js libs/a/a.js package.json tsconfig.base.json", files: tree{
				".gitignore": "*.log\n.npmrc", ".npmrc": "", "package.json": "", "tsconfig.base.json": "", "README.md": "",
				"apps/[web]/a.js": "", "apps/[web]/a.log": "", "apps/other/a.js": "", "libs/a/a.js": "", "libs/b/b.js": "",
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			files, err := Project(filepath.Join(c.files.write(t), c.root), strings.Fields(c.include), nil)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.Fields(c.want), fileNames(files)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAProjectHasTheFilesThatGitWouldAdd(t *testing.T) {
	prereq.Programs(t, "git")
	files := tree{}
	for _, folder := range []string{"", "a/", "b/", "a/b/", "b/c/"} {
		files[folder+"x.js"], files[folder+"y.log"] = "", ""
	}
	dir := files.write(t)
	git := func(args ...string) string {
		output, err := exec.Command("git", append([]string{"-C", dir, "-c", "core.excludesFile="}, args...)...).Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(output)
	}
	git("init", "--quiet")
	const name = `(a|b|c|\*|\*\.log|x\.js|\[!a\]|\?)`
	lines := rapid.SliceOfN(rapid.StringMatching(`!?/?`+name+`(/`+name+`)?/?|!?([ab]/)?\*\*/`+name+`/?|!?[ab]/\*\*|# a|`),
		0, 4)
	rapid.Check(t, func(r *rapid.T) {
		for _, file := range []string{".gitignore", "a/.gitignore"} {
			text := strings.Join(lines.Draw(r, file), "\n") + "\n!/.gitignore\n"
			if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
				r.Fatal(err)
			}
		}
		got, err := Project(dir, []string{"."}, nil)
		if err != nil {
			r.Fatal(err)
		}
		if diff := cmp.Diff(strings.Fields(git("ls-files", "--others", "--exclude-standard")), fileNames(got)); diff != "" {
			r.Fatal(diff)
		}
	})
}

func TestSelectSkipsVirtualenvsAndNamesCredentials(t *testing.T) {
	files, err := Select(tree{
		".gitignore": ".env", ".env": "", ".env.example": "", ".venv/pyvenv.cfg": "", ".venv/bin/python": "-> /bin/sh",
		"ca.pem": "BEGIN CERTIFICATE", "tls/KEY.PEM": "BEGIN RSA PRIVATE KEY", "node_modules/x/id_rsa": "",
		".npmrc": "//host/:_authToken=${TOKEN}", "web/.npmrc": "//host/:_authToken=abc",
	}.write(t), []string{"."}, nil)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{".env", "tls/KEY.PEM", "web/.npmrc"}, files.Credentials()); diff != "" {
		t.Error(diff)
	}
	if names := fileNames(files); len(names) != 8 || slices.Contains(names, ".venv/pyvenv.cfg") {
		t.Errorf("packed %q", names)
	}
}
