package pack

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	gitignore "github.com/sabhiram/go-gitignore"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const ignoreFile = ".fissionignore"

// rules says what to leave out of an archive.
type rules struct {
	dir     string
	exclude []string
	lists   []ignoreList
	keepAll bool
}

// ignoreList is one ignore file, whose patterns start from its folder.
type ignoreList struct {
	folder   string
	patterns *gitignore.GitIgnore
}

func newRules(dir string, exclude []string) (rules, error) {
	for _, pattern := range exclude {
		if _, err := filepath.Match(pattern, ""); err != nil {
			return rules{}, fmt.Errorf("exclude %q: %w", pattern, err)
		}
	}
	return rules{dir: dir, exclude: exclude}.within(dir)
}

// within adds a folder's ignore file, if it has one.
func (r rules) within(folder string) (rules, error) {
	content, err := os.ReadFile(filepath.Join(folder, ignoreFile))
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err != nil {
		return r, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	r.lists = append(slices.Clip(r.lists), ignoreList{folder, gitignore.CompileIgnoreLines(strings.Split(text, "\n")...)})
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
	if name := filepath.Base(file); name == ".git" || name == ".DS_Store" ||
		name == ignoreFile || !isDir && isEditorFile(name) {
		return true
	}
	return slices.ContainsFunc(r.lists, func(list ignoreList) bool {
		relative, inside := strings.CutPrefix(file, list.folder+"/")
		if isDir {
			relative += "/"
		}
		return inside && list.patterns.MatchesPath(relative)
	})
}

// isEditorFile knows the swap, lock and backup files of Vim, Emacs, Kate, GNOME and JetBrains editors.
func isEditorFile(name string) bool {
	return slices.ContainsFunc([]string{".*.sw[a-px]", "*~", ".#*", "#*#", ".*.kate-swp", ".goutputstream-*",
		"*___jb_???___"}, func(pattern string) bool {
		matched, _ := filepath.Match(pattern, name)
		return matched
	})
}
