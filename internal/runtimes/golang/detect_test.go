package golang

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

func TestDetect(t *testing.T) {
	const (
		server  = "package main\nfunc main() { http.ListenAndServe(os.Getenv(\"PORT\"), nil) }\n"
		idle    = "package main\nfunc main() {}\n"
		handler = "func %s(w http.ResponseWriter, r *http.Request) {}\n"
		module  = "module example.com/app\n"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		files     files
		dir, want string
	}{
		"a server":                        {files{"go.mod": module, "main.go": server}, ".", "{ app } [] root= []"},
		"a server that exports a Handler": {files{"MAIN.GO": server + fmt.Sprintf(handler, "Handler")}, ".", "{ app }"},
		"a function with an idle main":    {files{"f.go": idle + fmt.Sprintf(handler, "Handler")}, ".", "{ function }"},
		"several handlers": {
			files{"f.go": "package main\n" + fmt.Sprintf(handler+handler+handler, "B", "A", "c")},
			".", "[{A function } {B function }]",
		},
		"one program, beside a library and a generator": {
			files{"lib.go": "package app", "gen.go": "//go:build ignore\n\n" + idle, "cmd/web/main.go": server},
			".", "{cmd/web app } []",
		},
		"several programs": {
			files{"cmd/a/main.go": server, "cmd/b/main.go": idle, "cmd/shared/x.go": "package shared"},
			".", "[{cmd/a app } {cmd/b app }]",
		},
		"a program's own folder": {files{"go.mod": module, "cmd/a/main.go": server}, "cmd/a", "root=. [.]"},
		"a replacement, in a file from Windows": {
			files{"a/go.mod": "\uFEFFmodule a\r\nreplace x => ../lib\r\n" +
				"replace y => ../gone\r\n", "a/main.go": server, "lib/go.mod": module},
			"a", "root=. [lib]",
		},
		"a workspace": {
			files{
				"w/go.work": "use (\n./a\n./b\n)", "w/a/go.mod": module, "w/a/main.go": server,
				"w/b/go.mod": "module b\nreplace x => ../../fork", "fork/go.mod": module, "w/unused/go.mod": module,
			},
			"w/a", "root=. [fork w/b w/go.work]",
		},
		"a workspace of other modules": {
			files{"go.work": "use ./b", "a/go.mod": module, "a/main.go": server}, "a", "root= []",
		},
		"the top of a workspace": {files{"go.work": "use ./a", "a/main.go": server}, ".", "one of its programs: ./a"},
		"a library":              {files{"go.mod": module, "lib.go": "package app"}, ".", "no Go program"},
		"a file that is not Go":  {files{"main.go": "\x00"}, ".", "no Go program"},
		"a damaged go.mod":       {files{"go.mod": "modul x", "main.go": server}, ".", "go.mod:1"},
	} {
		top, tree := t.TempDir(), fstest.MapFS{}
		for path, text := range c.files {
			tree[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if err := os.CopyFS(top, tree); err != nil {
			t.Fatal(err)
		}
		project, err := detect(filepath.Join(top, c.dir))
		root := strings.Replace(project.Root, top, ".", 1)
		got := fmt.Sprintf("%v %v root=%s %v", project.Start, project.Candidates, root, project.Include)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
