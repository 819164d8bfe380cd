package frameworks

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

// Sign is something that a project's files show. An empty one never shows.
type Sign struct {
	// Files are globs with spaces between them, the likeliest first.
	Files string
	// Pattern, if set, must match in one of them, outside of comment lines.
	Pattern string
}

// Match is where a sign shows, with the first group of its pattern that matched anything.
type Match struct{ File, Group string }

// In looks for the sign in a folder.
func (s Sign) In(dir string) (Match, bool) {
	for glob := range strings.FieldsSeq(s.Files) {
		files, _ := fs.Glob(os.DirFS(dir), glob) // Only a bad pattern is an error.
		for _, file := range files {
			if s.Pattern == "" {
				return Match{File: file}, true
			}
			if groups := regexp.MustCompile("(?m)" + s.Pattern).FindStringSubmatch(code(dir, file)); groups != nil {
				return Match{file, strings.Join(groups[1:], "")}, true
			}
		}
	}
	return Match{}, false
}

// Shows reports whether the sign is in a folder.
func (s Sign) Shows(dir string) bool {
	_, ok := s.In(dir)
	return ok
}

// Value is the group of the sign's pattern, or "".
func (s Sign) Value(dir string) string {
	match, _ := s.In(dir)
	return match.Group
}

func matchAll(dir string, signs []Sign) (last Match, ok bool) {
	for _, sign := range signs {
		if last, ok = sign.In(dir); !ok {
			return last, false
		}
	}
	return last, true
}

// code is a file's text without its comment lines, and "" if it cannot be read. The tool that needs it says why.
func code(dir, file string) string {
	text, _ := textfile.Read(filepath.Join(dir, file))
	var kept strings.Builder
	for line := range strings.Lines(string(text)) {
		if start := strings.TrimSpace(line); !strings.HasPrefix(start, "#") && !strings.HasPrefix(start, "//") {
			kept.WriteString(strings.TrimRight(line, "\r\n") + "\n")
		}
	}
	return kept.String()
}

// Dependencies returns a function that reports whether the project in a folder lists a package.
func Dependencies(language api.Builtin, dir string) func(name string) bool {
	if language == api.Node {
		var manifest struct{ Dependencies, DevDependencies map[string]any }
		_ = json.Unmarshal([]byte(code(dir, "package.json")), &manifest) // The runtime reports a broken one.
		return func(name string) bool {
			return manifest.Dependencies[name] != nil || manifest.DevDependencies[name] != nil
		}
	}
	manifests := map[api.Builtin]string{
		api.Python: "requirements*.txt requirements/*.txt pyproject.toml Pipfile",
		api.Go:     "go.mod",
		api.Java:   "pom.xml build.gradle* */pom.xml */build.gradle* gradle/libs.versions.toml",
		api.Rust:   "Cargo.toml",
		api.Ruby:   "Gemfile Gemfile.lock",
		api.PHP:    "composer.json",
	}[language]
	return func(name string) bool {
		return Sign{manifests, `(?i)(?:^|[^\w./-])` + regexp.QuoteMeta(name) + `(?:$|[^\w/-])`}.Shows(dir)
	}
}
