// Package pack makes archives out of files, and files out of archives.
package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Files is what goes into one archive.
type Files struct {
	entries     map[string]entry // by name in the archive
	single      string
	credentials []Credential
}

type entry struct {
	path string
	mode fs.FileMode
	link string
}

// Select finds what the include globs match, less what the exclude globs and .fissionignore
// files leave out. Relative globs start from dir. As in Fission, each match goes at the
// archive's root under its base name, and a folder brings all that it holds. A match that
// ends in "." stands for the folder's contents.
func Select(dir string, include, exclude []string) (*Files, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	rules, err := newRules(dir, exclude)
	if err == nil {
		rules, err = rules.within(dir)
	}
	if err != nil {
		return nil, err
	}
	for _, pattern := range include {
		if matches, named, _ := expand(dir, pattern); named {
			rules.named = append(rules.named, matches...)
		}
	}
	files := &Files{entries: map[string]entry{}}
	for _, pattern := range include {
		if err := files.addMatches(dir, pattern, rules); err != nil {
			return nil, err
		}
	}
	return files, files.check(strings.Join(include, ", "))
}

// check refuses an archive that would be of no use. Source names it in the error.
func (f *Files) check(source string) error {
	if !slices.ContainsFunc(slices.Collect(maps.Values(f.entries)), func(e entry) bool { return !e.mode.IsDir() }) {
		return fmt.Errorf("there are no files to pack in %s, or all are excluded", source)
	}
	return f.checkLinks()
}

// Folder is all that a folder holds, whatever its ignore files say. It suits a build's result.
func Folder(dir string) (*Files, error) {
	files := &Files{entries: map[string]entry{}}
	if err := files.addContents(".", dir, rules{keepAll: true}); err != nil {
		return nil, err
	}
	return files, files.checkLinks()
}

// Single returns the path of the one regular file that was matched, if that is all. Such a
// file is an archive as it is, whether zip or not.
func (f *Files) Single() (path string, ok bool) {
	if f.single == "" || len(f.entries) != 1 {
		return "", false
	}
	return f.single, true
}

// Paths lists where the files and folders are on disk.
func (f *Files) Paths() []string {
	var paths []string
	for _, entry := range f.entries {
		paths = append(paths, entry.path)
	}
	slices.Sort(paths)
	return paths
}

func (f *Files) addMatches(dir, pattern string, rules rules) error {
	matches, named, err := expand(dir, pattern)
	if err != nil {
		return err
	}
	for _, match := range matches {
		// What the user names outright is wanted, though it be a link or in an ignore file.
		stat := os.Lstat
		if named {
			stat = os.Stat
		}
		info, err := stat(match)
		if rules.excludes(match) ||
			!named && (rules.ignores(match, err == nil && info.IsDir()) || rules.ignoresAbove(match)) {
			continue
		}
		if err != nil {
			return err
		}
		name := filepath.Base(match)
		if base := filepath.Base(pattern); base == "." || base == ".." {
			name = "."
		}
		if info.Mode().IsRegular() {
			f.single = match
		}
		if !info.IsDir() {
			// The ignore file beside a match is not in the rules yet, and only that one can allow a file outside dir.
			beside, err := rules.within(filepath.Dir(match))
			if err != nil {
				return err
			}
			f.recordCredential(match, info, beside)
		}
		if err := f.add(name, match, info.Mode(), rules); err != nil {
			return err
		}
	}
	return nil
}

// expand takes a pattern literally if such a file exists, since names may hold brackets.
func expand(dir, pattern string) (matches []string, named bool, err error) {
	literal := filepath.Clean(pattern)
	if !filepath.IsAbs(pattern) {
		literal = filepath.Join(dir, pattern)
	}
	if _, err := os.Lstat(literal); err == nil && pattern != "" {
		return []string{literal}, true, nil
	}
	matches, err = filepath.Glob(anchor(dir, pattern))
	if err != nil {
		return nil, false, fmt.Errorf("%q: %w", pattern, err)
	}
	if len(matches) == 0 || pattern == "" {
		return nil, false, fmt.Errorf("no file matches %q in %s: %w", pattern, dir, fs.ErrNotExist)
	}
	return matches, false, nil
}

// anchor makes a glob absolute, without letting dir's own name act as a pattern.
func anchor(dir, pattern string) string {
	if filepath.IsAbs(pattern) {
		return filepath.Clean(pattern)
	}
	return filepath.Join(patternFor(dir), pattern)
}

func (f *Files) add(name, file string, mode fs.FileMode, rules rules) (err error) {
	added := entry{path: file, mode: mode}
	switch earlier, taken := f.entries[name]; {
	case taken && earlier.path != file && (!mode.IsDir() || !earlier.mode.IsDir()):
		return fmt.Errorf("%s and %s would both be packed as %q; pack their folders instead", earlier.path, file, name)
	case mode&fs.ModeSymlink != 0:
		added.link, err = relativeTarget(file)
	case mode.IsDir():
		err = f.addContents(name, file, rules)
	case !mode.IsRegular():
		err = fmt.Errorf("%s is not a file, a folder or a link; list it in %s", file, ignoreFile)
	}
	f.entries[name] = added
	return err
}

func (f *Files) addContents(name, folder string, rules rules) error {
	children, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	if rules, err = rules.within(folder); err != nil {
		return err
	}
	for _, child := range children {
		file := filepath.Join(folder, child.Name())
		if rules.excludes(file) {
			continue
		}
		if rules.ignores(file, child.IsDir()) {
			f.recordIgnored(file, child, rules)
			continue
		}
		info, err := child.Info()
		if errors.Is(err, fs.ErrNotExist) {
			continue // an editor's temporary file
		}
		if err != nil {
			return err
		}
		if f.recordCredential(file, info, rules) && rules.project != nil {
			continue
		}
		if err := f.add(path.Join(name, child.Name()), file, info.Mode(), rules); err != nil {
			return err
		}
	}
	return nil
}
