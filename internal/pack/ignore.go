package pack

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
)

const (
	ignoreFile    = ".fissionignore"
	gitIgnoreFile = ".gitignore"
)

// rules says what to leave out of an archive.
type rules struct {
	dir     string
	exclude []string
	// patterns come from all ignore files, and own from .fissionignore files alone.
	patterns, own []pattern
	git           gitSettings
	// named holds the paths that the user gave to Select outright.
	named []string
	// project holds the paths that Project includes, split at their slashes. It is nil for other archives.
	project [][]string
	keepAll bool
}

func newRules(dir string, exclude []string) (rules, error) {
	for _, pattern := range exclude {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return rules{}, fmt.Errorf("exclude %q: %w", pattern, err)
		}
	}
	return rules{dir: dir, exclude: exclude}, nil
}

// within adds a folder's ignore files. Ours comes last, so that it can bring back what git ignores.
func (r rules) within(folder string) (rules, error) {
	if r.keepAll {
		return r, nil
	}
	if r.project != nil {
		ofGit, err := r.git.patternsIn(folder)
		if err != nil {
			return r, err
		}
		r.patterns = append(slices.Clip(r.patterns), ofGit...)
	}
	own, err := readPatterns(filepath.Join(folder, ignoreFile), folder, false)
	r.patterns = append(slices.Clip(r.patterns), own...)
	r.own = append(slices.Clip(r.own), own...)
	return r, err
}

// excludes reports whether an exclude glob matches a file or a folder that it is in. A glob
// without a slash matches a name at any depth.
func (r rules) excludes(file string) bool {
	for _, pattern := range r.exclude {
		anywhere := strings.TrimSuffix(strings.TrimPrefix(pattern, "**/"), "/")
		anchored := anchor(r.dir, pattern)
		for at := file; at != r.dir && at != "/"; at = filepath.Dir(at) {
			byPath, _ := filepath.Match(anchored, at)
			byName, _ := filepath.Match(anywhere, filepath.Base(at))
			if byPath || byName {
				return true
			}
		}
	}
	return false
}

// ignores reports whether a file is listed in an ignore file, or is never part of a program.
func (r rules) ignores(file string, isDir bool) bool {
	if r.keepAll {
		return false
	}
	name := filepath.Base(file)
	if name == ".git" || name == ".DS_Store" || name == ignoreFile || !isDir && isEditorFile(name) ||
		isDir && (isVirtualenv(file) || r.project != nil && exists(file, ".rustc_info.json")) {
		return true
	}
	if r.project != nil {
		switch included, named := r.place(file); {
		case !included || r.isUnwantedEnvFile(file, isDir):
			return true
		case named && isDir:
			return false
		}
	}
	return ignoredBy(r.patterns, file, isDir)
}

// isUnwantedEnvFile covers samples and the like. Real env files are credentials, of which the user is told.
func (r rules) isUnwantedEnvFile(file string, isDir bool) bool {
	name := strings.ToLower(filepath.Base(file))
	return strings.HasPrefix(name, ".env") && (isDir || !hasCredentialName(name)) && !bringsBackByName(r.own, file)
}

// isVirtualenv goes by what is in the folder, since it may have any name.
func isVirtualenv(folder string) bool {
	return exists(folder, "pyvenv.cfg") || exists(folder, "conda-meta")
}

// isEditorFile knows the swap, lock and backup files of Vim, Emacs, Kate, GNOME and JetBrains editors.
func isEditorFile(name string) bool {
	return matchesAny(name, ".*.sw[a-px]", "*~", ".#*", "#*#", ".*.kate-swp", ".goutputstream-*", "*___jb_???___")
}

func matchesAny(name string, globs ...string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matched, _ := filepath.Match(glob, name)
		return matched
	})
}

// ignoresAbove reports whether an ignore file lists a folder between the rules' own and a file.
func (r rules) ignoresAbove(file string) bool {
	for at := filepath.Dir(file); len(at) > len(r.dir); at = filepath.Dir(at) {
		if ignoredBy(r.patterns, at, true) {
			return true
		}
	}
	return false
}
