package pack

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Project finds the source of an app: the included paths below root, each under its whole path. It leaves out
// what Select does, what git ignores, env files, and its Credentials.
func Project(root string, include, exclude []string) (*Files, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	r, err := newRules(root, exclude)
	if err != nil {
		return nil, err
	}
	r.git = readGitSettings(root)
	if r.patterns, err = r.git.patternsAbove(root); err != nil {
		return nil, err
	}
	for _, name := range include {
		if !filepath.IsLocal(name) {
			return nil, fmt.Errorf("%s is outside the project's folder, %s", name, root)
		}
		r.project = append(r.project, strings.Split(path.Clean(name), "/"))
	}
	files := &Files{entries: map[string]entry{}}
	if err := files.add(".", root, fs.ModeDir, r); err != nil {
		return nil, err
	}
	return files, files.check(root)
}

// place says whether a project includes a file, and whether the file is on the way to something included or is
// itself named.
func (r rules) place(file string) (included, named bool) {
	parts := strings.Split(strings.TrimPrefix(file[len(r.dir):], "/"), "/")
	for _, include := range r.project {
		shared := min(len(parts), len(include))
		matches := slices.EqualFunc(include[:shared], parts[:shared], func(glob, name string) bool {
			matched, _ := path.Match(glob, name)
			return matched || glob == name
		})
		included = included || matches || include[0] == "."
		named = named || matches && len(parts) <= len(include)
	}
	return included, named
}

func exists(folder, name string) bool {
	_, err := os.Lstat(filepath.Join(folder, name))
	return err == nil
}
