package pack

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"fission.local/fission/internal/limits"
)

// tree maps names to contents. "-> x" is a link, "#!" starts an executable, and "/" is an empty folder.
type tree map[string]string

func (files tree) write(t testing.TB) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "[project]")
	for name, content := range files {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		var err error
		switch target, isLink := strings.CutPrefix(content, "-> "); {
		case isLink:
			err = os.Symlink(strings.Replace(target, "$DIR", dir, 1), path)
		case content == "/":
			err = os.Mkdir(path, 0o700)
		case strings.HasPrefix(content, "#!"):
			err = os.WriteFile(path, []byte(content), 0o700)
		default:
			err = os.WriteFile(path, []byte(content), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func readTree(t testing.TB, dir string) tree {
	files := tree{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, _ error) error {
		path := filepath.Join(dir, name)
		if target, err := os.Readlink(path); err == nil {
			files[name] = "-> " + target
		} else if content, err := os.ReadFile(path); err == nil {
			files[name] = string(content)
			if info, _ := entry.Info(); (info.Mode()&0o100 != 0) != strings.HasPrefix(files[name], "#!") {
				t.Errorf("%s has the mode %v", name, info.Mode())
			}
		} else if children, _ := os.ReadDir(path); len(children) == 0 {
			files[name] = "/"
		}
		return nil
	})
	return files
}

func packed(dir string, include, exclude []string) ([]byte, error) {
	files, err := Select(dir, include, exclude)
	if err != nil {
		return nil, err
	}
	var buffer bytes.Buffer
	err = files.WriteZip(&buffer)
	return buffer.Bytes(), err
}

func unpacked(t testing.TB, zip []byte, bounds limits.Limits) (dir string, err error) {
	dir = filepath.Join(t.TempDir(), "code")
	_, err = Unpack(t.Context(), bytes.NewReader(zip), int64(len(zip)), dir, bounds)
	return dir, err
}

func TestSelect(t *testing.T) {
	project := tree{"src/a.py": "a", "src/.hidden": "h", "src/lib/b.py": "b",
		"src/lib/b.log": "l", "y/a.py": "other", "y/[id].js": "i"}
	for _, c := range []struct {
		name, include, exclude string
		files, want            tree
		failure                string
	}{
		{name: "a folder keeps its name", files: project, include: "src/lib", want: tree{"lib/b.py": "b", "lib/b.log": "l"}},
		{name: "a glob drops the folder", files: project, include: "src/*", exclude: "*.log",
			want: tree{"a.py": "a", ".hidden": "h", "lib/b.py": "b"}},
		{name: "base names", files: project, include: "src/a.py src/lib/b.py y/[id].js src/a.py",
			want: tree{"a.py": "a", "b.py": "b", "[id].js": "i"}},
		{name: "contents", files: project, include: "src/.", exclude: "src/lib/ src/.h*", want: tree{"a.py": "a"}},
		{name: "ignore files", include: ".", want: tree{"a.py": "a", "keep.log": "k", "sub/build": "file"}, files: tree{
			".fissionignore": "\uFEFF*.log\r\n!keep.log\r\n# note\r\nbuild/\r\n", "a.py": "a",
			"x.log": "x", "keep.log": "k", "build/out": "o",
			"sub/.fissionignore": "/secret", "sub/secret": "s", "sub/build": "file", ".git/HEAD": "h",
		}},
		{name: "modes and links", include: ".",
			files: tree{"run": "#!", "bin/run": "-> ../run", "whole": "-> $DIR/bin", "empty": "/"},
			want:  tree{"run": "#!", "bin/run": "-> ../run", "whole": "-> bin", "empty": "/"}},
		{name: "a link that a glob matches", include: "src/*", files: tree{"src/a": "a", "src/link": "-> a"},
			want: tree{"a": "a", "link": "-> a"}},
		{name: "a link that is named", include: "current", files: tree{"v2/a": "a", "current": "-> v2"},
			want: tree{"current/a": "a"}},

		{name: "a link out", include: "src", files: tree{"src/out": "-> ../secret", "secret": "s"},
			failure: "src/out links to ../secret"},
		{name: "a link out that a glob matches", include: "src/*", files: tree{"src/out": "-> ../secret", "secret": "s"},
			failure: "src/out links to ../secret"},
		{name: "a clash", files: project, include: "*/a.py", failure: `both be packed as "a.py"`},
		{name: "no match", files: project, include: "src/*.js", failure: `no file matches "src/*.js"`},
		{name: "nothing left", files: project, include: "y", exclude: "y/*", failure: "no files to pack"},
		{name: "a bad glob", files: project, include: "y", exclude: "[", failure: `exclude "["`},
	} {
		t.Run(c.name, func(t *testing.T) {
			zip, err := packed(c.files.write(t), strings.Fields(c.include), strings.Fields(c.exclude))
			if c.failure != "" {
				if !strings.Contains(fmt.Sprint(err), c.failure) {
					t.Fatalf("got %v, want %q", err, c.failure)
				}
				return
			}
			dir, unpackErr := unpacked(t, zip, limits.Default())
			if err != nil || unpackErr != nil {
				t.Fatal(err, unpackErr)
			}
			if diff := cmp.Diff(c.want, readTree(t, dir)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnlyOneMatchedFileIsSingle(t *testing.T) {
	dir := tree{"src/a.py": "a", "b.py": "b"}.write(t)
	for include, want := range map[string]bool{"b.py": true, "src/*": true, "src": false,
		"src/.": false, "b.py src/a.py": false} {
		files, err := Select(dir, strings.Fields(include), nil)
		if err != nil {
			t.Fatal(err)
		}
		if _, single := files.Single(); single != want {
			t.Errorf("%q: single is %v", include, single)
		}
	}
}

func TestATreeSurvivesAndAlwaysPacksAlike(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		names := rapid.StringMatching(`([ab中 ]{1,2}/){0,2}[cd*\[]{1,3}`)
		files := tree(rapid.MapOfN(names, rapid.StringMatching(`(#!)?[a-z\r\n]*`), 1, 6).Draw(r, "files"))
		first, err := packed(files.write(t), []string{"."}, nil)
		if err != nil {
			r.Fatal(err)
		}
		dir, err := unpacked(t, first, limits.Default())
		if diff := cmp.Diff(files, readTree(t, dir)); diff != "" || err != nil {
			r.Fatal(err, diff)
		}
		for name := range files {
			_ = os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Unix(1e9, 0))
		}
		if second, err := packed(dir, []string{"."}, nil); !bytes.Equal(first, second) {
			r.Fatalf("the copy packs to other bytes (%v)", err)
		}
	})
}
