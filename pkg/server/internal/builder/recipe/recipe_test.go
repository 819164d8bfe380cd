package recipe

import (
	"archive/zip"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
)

type files = map[string]string

func zipped(content files) string {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for name, text := range content {
		entry, _ := archive.Create(name)
		_, _ = io.WriteString(entry, text)
	}
	_ = archive.Close()
	return buffer.String()
}

// build returns the artifact, and the log with any error at its end.
func build(t *testing.T, job Job, source string, variables ...string) (artifact []byte, log string, failed bool) {
	archive := filepath.Join(t.TempDir(), "source")
	if err := os.WriteFile(archive, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	site := Site{
		Dir: t.TempDir(), Cache: t.TempDir(), Variables: append(os.Environ(), variables...), Ledger: procgroup.Unrecorded(),
	}
	var output, result bytes.Buffer
	err := site.Build(t.Context(), job, archive, &output, &result)
	if left, _ := os.ReadDir(site.Dir); len(left) > 0 {
		t.Errorf("the build left %v", left)
	}
	if err != nil {
		output.WriteString(err.Error())
	}
	return result.Bytes(), output.String(), err != nil
}

func TestResults(t *testing.T) {
	project := zipped(files{
		"app/run.sh": "", "app/BUILD.SH": "\uFEFF#!/bin/sh\r\ntouch made\r\n", "app/.fissionignore": "made",
	})
	for _, c := range []struct {
		name            string
		job             Job
		source          string
		entries, reason string
	}{
		{"a script from Windows in a top folder", Job{Runtime: api.Binary}, project,
			"app/ app/.fissionignore app/made app/run.sh", ""},
		{"a command enters the top folder", Job{Runtime: api.Node, Command: `mkdir $DEPLOY_PKG; cp run.sh $DEPLOY_PKG`},
			project, "run.sh", ""},
		{"unless it names it", Job{Runtime: api.Node, Command: `mkdir $DEPLOY_PKG; cp app/run.sh $DEPLOY_PKG`},
			project, "run.sh", ""},
		{"a bundle", Job{Runtime: api.Node, Filename: "app.zip", Command: `echo 1 > $DEPLOY_PKG`}, project, "index.js", ""},
		{"one file", Job{Runtime: api.Python, Filename: "hello.py", Command: "build"}, "pass", "hello.py", ""},
		{"one file without a name", Job{Runtime: api.Python, Command: `cp $SRC_PKG $DEPLOY_PKG`}, "pass", "main.py", ""},
		{"an empty folder", Job{Runtime: api.Node, Command: `mkdir $DEPLOY_PKG`}, project, "", "wrote nothing"},
		{"a missing tool", Job{Runtime: api.Node, Command: "no-such-tool"}, project, "", "missing from the builder's PATH"},
		{"a truncated zip", Job{Runtime: api.Node}, project[:100], "", "truncated"},
		{"an entry that escapes", Job{Runtime: api.Node}, zipped(files{"../x": ""}), "", "outside its folder"},
		{"a plugin", Job{Runtime: api.Go}, "\x7fELF", "", "compiled program or plugin"},
		{"no Go", Job{Runtime: api.Go}, zipped(files{"a.txt": "", "b.txt": ""}), "", "holds: a.txt, b.txt"},
	} {
		t.Run(c.name, func(t *testing.T) {
			artifact, log, failed := build(t, c.job, c.source)
			var names []string
			if archive, err := zip.NewReader(bytes.NewReader(artifact), int64(len(artifact))); err == nil {
				for _, file := range archive.File {
					names = append(names, file.Name)
				}
			}
			if got := strings.Join(slices.Sorted(slices.Values(names)), " "); got != c.entries || failed != (c.reason != "") ||
				!strings.Contains(log, c.reason) {
				t.Errorf("got %q and the log:\n%s", got, log)
			}
		})
	}
}

func TestGoLayouts(t *testing.T) {
	prereq.Programs(t, "go")
	const handler = "package main\nimport (\"net/http\"; \"example.com/word\")\n" +
		"func Handler(w http.ResponseWriter, r *http.Request) { w.Write([]byte(word.Word)) }\n"
	const word = "package word\nvar Word = \"a rare word\"\n"
	proxy := filepath.Join(t.TempDir(), "example.com/word/@v")
	_ = os.MkdirAll(proxy, 0o755)
	for name, content := range (files{
		"list": "v1.0.0\n", "v1.0.0.info": `{"Version": "v1.0.0"}`, "v1.0.0.mod": "module example.com/word\n",
		"v1.0.0.zip": zipped(files{
			"example.com/word@v1.0.0/go.mod": "module example.com/word\n", "example.com/word@v1.0.0/word.go": word,
		}),
	}) {
		_ = os.WriteFile(filepath.Join(proxy, name), []byte(content), 0o600)
	}
	variables := []string{"GOPROXY=file://" + strings.TrimSuffix(proxy,
		"/example.com/word/@v"), "GOSUMDB=off", "GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw"}
	for name, source := range map[string]string{
		"one file from Windows, whose module is downloaded": "\uFEFF" + strings.ReplaceAll(handler+"func main() {}\n",
			"\n", "\r\n"),
		"a vendor folder from before modules, and files that are not part of the package": zipped(files{
			"fn/a.go": handler + "var http2, _, Count = 1, 2, 3\n" +
				"func Map[T any]() {}\n", "fn/vendor/example.com/word/word.go": word,
			"fn/a_test.go": "package main\nfunc OnlyInTests() {}\n", "fn/a_windows.go": "package main\nfunc OnlyThere() {}\n",
		}),
	} {
		artifact, log, _ := build(t, Job{Runtime: api.Go}, source, variables...)
		if !bytes.Contains(artifact, []byte("a rare word")) || !bytes.Contains(artifact, []byte(gohost.BuildID)) {
			t.Errorf("%s:\n%s", name, log)
		}
	}
	if _, log, _ := build(t, Job{Runtime: api.Go}, "package hello\n"); !strings.Contains(log, "must be `package main`") {
		t.Error(log)
	}
}
