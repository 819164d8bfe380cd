package pack

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"fission.local/fission/internal/testutil/prereq"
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
	emptyHome(t)
	for _, c := range []struct {
		name, root, include, want string
		files                     tree
	}{
		{name: "env files and virtualenvs", include: ".", want: "app.py env/settings.py", files: tree{
			"app.py": "", ".env": "", ".ENV.local": "", "deep/.envrc": "", ".env.example": "", "env/settings.py": "",
			"tools/pyvenv.cfg": "", "tools/bin/python": "-> /usr/bin/python3",
		}},
		{name: "only a name brings back a credential", include: ".", want: ".env.production a/key.pem b.json", files: tree{
			".fissionignore": "!.env.production\n!a/key.pem\n!*.json\n!b", ".env": "", ".env.production": "", "b.json": "",
			"a/key.pem": pemKey, "b/key.pem": pemKey, "credentials.json": "", ".gitignore": ".gitignore\n!.env",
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
	global := filepath.Join(emptyHome(t), ".config", "git", "ignore")
	files := tree{}
	for _, folder := range []string{"", "a/", "b/", "a/b/", "b/c/"} {
		for _, name := range []string{"x.js", "y.log", "a1", "a-", "]x", "B"} {
			files[folder+name] = ""
		}
	}
	dir := files.write(t)
	mustGit(t, dir, "init", "--quiet")
	const set = `a?\[[!^]?(\]|a|b|-|0-9|a-c|z-a|\\\]|\[:digit:\]|\[:punct:\]){1,3}\]?x?`
	const name = `(a|b|c|\*|\*\*|\*\.log|x\.js|\?|\\a1|` + set + `)`
	lines := rapid.SliceOfN(rapid.StringMatching(`!?/?`+name+`(/`+name+`){0,2}/? ?|# a|`), 0, 3)
	rapid.Check(t, func(r *rapid.T) {
		for _, file := range []string{global, dir + "/.git/info/exclude", dir + "/.gitignore", dir + "/a/.gitignore"} {
			text := strings.Join(lines.Draw(r, file), "\n") + "\n!/.gitignore\n"
			if err := WriteFile(file, strings.NewReader(text), 0o600); err != nil {
				r.Fatal(err)
			}
		}
		got, err := Project(dir, []string{"."}, nil)
		if err != nil {
			r.Fatal(err)
		}
		want := strings.Fields(mustGit(t, dir, "ls-files", "--others", "--exclude-standard"))
		if diff := cmp.Diff(want, fileNames(got)); diff != "" {
			r.Fatal(diff)
		}
	})
}

// emptyHome keeps the settings of whoever runs the tests from git.
func emptyHome(t *testing.T) string {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", "")
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(home, ".gitconfig"))
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	return home
}

func mustGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	output, err := git(dir, args...)
	if err != nil {
		t.Fatal(args, err)
	}
	return output
}

func TestAProjectFollowsGitsSettingsInALinkedWorktree(t *testing.T) {
	prereq.Programs(t, "git")
	home := emptyHome(t)
	main, linked := t.TempDir(), filepath.Join(t.TempDir(), "linked")
	mustGit(t, main, "init", "--quiet")
	mustGit(t, main, "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--allow-empty", "-m", "a")
	mustGit(t, main, "worktree", "add", "--quiet", linked)
	mustGit(t, main, "config", "--global", "core.excludesFile", "~/private files")
	mustGit(t, main, "config", "core.ignoreCase", "true")
	for file, text := range map[string]string{
		home + "/private files": "*.notes", main + "/.git/info/exclude": "/web/mine",
		linked + "/web/a.js": "", linked + "/web/mine": "", linked + "/web/my.NOTES": "",
	} {
		if err := WriteFile(file, strings.NewReader(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for dir, want := range map[string]string{
		linked: "web/a.js", linked + "/web": "a.js",
		tree{"a.js": "", "my.notes": ""}.write(t):                          "a.js",
		tree{"a.js": "", "my.notes": "", ".git": "gitdir: /gone"}.write(t): "a.js",
	} {
		files, err := Project(dir, []string{"."}, nil)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(fileNames(files), " "); got != want {
			t.Errorf("%s has %s, want %s", dir, got, want)
		}
	}
}
