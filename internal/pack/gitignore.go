package pack

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"

	"fission.local/fission/internal/textfile"
)

// pattern is one line of an ignore file.
type pattern struct {
	gitignore.Pattern
	// folder is where its path starts, and ends with a slash.
	folder string
	// byName is set if it has no path, and recursive if its path has "**".
	byName, recursive bool
}

// readPatterns reads an ignore file, if it exists, whose patterns start from folder.
func readPatterns(file, folder string) (patterns []pattern, _ error) {
	text, err := textfile.Read(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	for line := range strings.SplitSeq(string(text), "\n") {
		trimmed := strings.TrimRight(line, " ")
		if trimmed == "" || line[0] == '#' {
			continue
		}
		// The library writes [!a] as [^a], and would take a/** for the folder itself too.
		if line = strings.ReplaceAll(line, "[!", "[^"); strings.HasSuffix(trimmed, "/**") {
			line = strings.TrimRight(line, " ") + "/*"
		}
		patterns = append(patterns, pattern{
			Pattern: gitignore.ParsePattern(line, nil), folder: strings.TrimSuffix(folder, "/") + "/",
			byName: !strings.Contains(strings.TrimSuffix(trimmed, "/"), "/"), recursive: strings.Contains(line, "**"),
		})
	}
	return patterns, err
}

// match is about the file alone. The library also matches all that is below a matching folder,
// so that "!src/" would bring back an ignored file in src, which git does not.
func (p pattern) match(file string, isDir bool) gitignore.MatchResult {
	relative, inside := strings.CutPrefix(file, p.folder)
	parts := strings.Split(relative, "/")
	switch last := len(parts) - 1; {
	case !inside:
		return gitignore.NoMatch
	case p.byName:
		return p.Match(parts[last:], isDir)
	case !p.recursive && p.Match(parts[:last], true) != gitignore.NoMatch:
		return gitignore.NoMatch
	}
	return p.Match(parts, isDir)
}

// ignoredBy lets the last pattern that matches decide.
func ignoredBy(patterns []pattern, file string, isDir bool) bool {
	for _, p := range slices.Backward(patterns) {
		if result := p.match(file, isDir); result != gitignore.NoMatch {
			return result == gitignore.Exclude
		}
	}
	return false
}
