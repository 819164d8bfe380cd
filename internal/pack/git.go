package pack

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// gitSettings are those that decide what git ignores, besides the files of a repository.
type gitSettings struct {
	globalFile string
	anyCase    bool
}

// readGitSettings asks git, which knows all the places that they may come from. Without git, its defaults apply.
func readGitSettings(folder string) gitSettings {
	home, _ := os.UserHomeDir()
	configs := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	settings := gitSettings{globalFile: filepath.Join(configs, "git", "ignore")}
	query := []string{"config", "--null", "--path", "--get-regexp", `^core\.(excludesfile|ignorecase)$`}
	answer, err := git(folder, query...)
	// Git exits with 1 if neither is set. It refuses to run in a copy of a worktree whose repository is elsewhere.
	if exit, failed := errors.AsType[*exec.ExitError](err); failed && exit.ExitCode() != 1 {
		answer, _ = git("/", query...)
	}
	for setting := range strings.SplitSeq(answer, "\x00") {
		switch name, value, _ := strings.Cut(setting, "\n"); name {
		case "core.excludesfile":
			settings.globalFile = value
		case "core.ignorecase":
			settings.anyCase = slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(value))
		}
	}
	return settings
}

func git(folder string, args ...string) (string, error) {
	answer, err := exec.Command("git", append([]string{"-C", folder}, args...)...).Output()
	return strings.TrimSuffix(string(answer), "\n"), err
}

// read is readPatterns for a file that git has named, perhaps by a relative path or as "" for none.
func (s gitSettings) read(file, folder string) ([]pattern, error) {
	if file == "" {
		return nil, nil
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(folder, file)
	}
	return readPatterns(file, folder, s.anyCase)
}

// patternsIn returns what a folder adds: info/exclude if it is the top of a repository, and then its .gitignore.
func (s gitSettings) patternsIn(folder string) ([]pattern, error) {
	exclude := filepath.Join(".git", "info", "exclude")
	if info, err := os.Stat(filepath.Join(folder, ".git")); err == nil && !info.IsDir() {
		// A linked worktree or a submodule has it elsewhere, or nowhere if its repository has gone.
		exclude, _ = git(folder, "rev-parse", "--git-path", "info/exclude")
	}
	private, err := s.read(exclude, folder)
	if err != nil {
		return nil, err
	}
	public, err := s.read(gitIgnoreFile, folder)
	return append(private, public...), err
}

// patternsAbove returns what git ignores in a folder because of files outside it. A folder that its repository
// ignores is no part of that repository, so only the user's global file applies.
func (s gitSettings) patternsAbove(folder string) ([]pattern, error) {
	top := folder
	for ; !exists(top, ".git"); top = filepath.Dir(top) {
		if top == "/" {
			return s.read(s.globalFile, folder)
		}
	}
	patterns, err := s.read(s.globalFile, top)
	for at := top; at != folder && err == nil; {
		var more []pattern
		more, err = s.patternsIn(at)
		patterns = append(patterns, more...)
		next, _, _ := strings.Cut(strings.TrimPrefix(folder[len(at):], "/"), "/")
		at = filepath.Join(at, next)
		if err == nil && ignoredBy(patterns, at, true) {
			return s.read(s.globalFile, folder)
		}
	}
	return patterns, err
}
