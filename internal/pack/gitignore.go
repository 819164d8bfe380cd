package pack

import (
	"errors"
	"io/fs"
	"path"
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
	// byName is set if it has no path, and foldersOnly if it ends with a slash.
	byName, foldersOnly bool
	// segments are those of a path that has "**".
	segments []string
}

// readPatterns reads an ignore file, if it exists, whose patterns start from folder.
func readPatterns(file, folder string) (patterns []pattern, _ error) {
	text, err := textfile.ReadPatterns(file)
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
		p := pattern{
			Pattern: gitignore.ParsePattern(line, nil), folder: strings.TrimSuffix(folder, "/") + "/",
			byName: !strings.Contains(strings.TrimSuffix(trimmed, "/"), "/"), foldersOnly: strings.HasSuffix(trimmed, "/"),
		}
		if segments := strings.Split(strings.Trim(strings.TrimPrefix(line, "!"), "/ "), "/"); slices.Contains(segments,
			"**") {
			p.segments = segments
		}
		patterns = append(patterns, p)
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
	case p.segments != nil && (!matchesWhole(p.segments, parts) || p.foldersOnly && !isDir),
		p.segments == nil && p.Match(parts[:last], true) != gitignore.NoMatch:
		return gitignore.NoMatch
	}
	return p.Match(parts, isDir)
}

// matchesWhole reports whether a pattern's segments match a path to its very end.
func matchesWhole(segments, parts []string) bool {
	switch {
	case len(segments) == 0 || len(parts) == 0:
		return len(segments) == len(parts)
	case segments[0] == "**":
		return matchesWhole(segments[1:], parts) || matchesWhole(segments, parts[1:])
	}
	matched, _ := path.Match(segments[0], parts[0])
	return matched && matchesWhole(segments[1:], parts[1:])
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
