package pack

import (
	"errors"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"fission.local/fission/internal/textfile"
)

// pattern is one line of an ignore file. Git cannot match these for us: a .fissionignore overrides its files,
// and both apply where there is no repository.
type pattern struct {
	// folder is where its path starts, and ends with a slash.
	folder string
	// segments are in the syntax of path.Match, or anyDepth.
	segments []string
	// byName is set if it has no path, foldersOnly if it ends with a slash, and negated if it starts with "!".
	byName, foldersOnly, negated bool
	// anyCase is set for git's patterns in a repository with core.ignoreCase.
	anyCase bool
}

const anyDepth = "**"

// readPatterns reads an ignore file, if it exists, whose patterns start from folder.
func readPatterns(file, folder string, anyCase bool) ([]pattern, error) {
	text, err := textfile.ReadPatterns(file)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	return parsePatterns(text, folder, anyCase), err
}

// Ignored returns a test of whether an ignore file's text lists a file, or a folder that it is in.
// The file's name has slashes, and starts from where the patterns do.
func Ignored(text []byte) func(name string) bool {
	r := rules{dir: "/", patterns: parsePatterns(text, "/", false)}
	return func(name string) bool { return ignoredBy(r.patterns, "/"+name, false) || r.ignoresAbove("/"+name) }
}

func parsePatterns(text []byte, folder string, anyCase bool) (patterns []pattern) {
	for line := range strings.SplitSeq(string(text), "\n") {
		line = trimSpaces(line)
		if line == "" || line[0] == '#' {
			continue
		}
		p := parsePattern(line)
		p.folder, p.anyCase = strings.TrimSuffix(folder, "/")+"/", anyCase
		patterns = append(patterns, p)
	}
	return patterns
}

// trimSpaces keeps a last space that has a backslash before it.
func trimSpaces(line string) string {
	trimmed := strings.TrimRight(line, " ")
	if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
		return trimmed + " "
	}
	return trimmed
}

func parsePattern(line string) (p pattern) {
	line, p.negated = strings.CutPrefix(line, "!")
	line, p.foldersOnly = strings.CutSuffix(line, "/")
	p.byName = !strings.Contains(line, "/")
	for segment := range strings.SplitSeq(strings.TrimPrefix(line, "/"), "/") {
		if len(segment) > 1 && strings.Trim(segment, "*") == "" {
			segment = anyDepth
		}
		p.segments = append(p.segments, translateSets(segment))
	}
	if p.segments[len(p.segments)-1] == anyDepth { // "a/**" is what a holds, and not a itself.
		p.segments = append(p.segments, "*")
	}
	return p
}

// translateSets rewrites git's bracket expressions for path.Match, which has no named classes, negates with "^",
// and needs "]" and "-" escaped. One that never closes stays open, and so matches nothing, as in git.
func translateSets(glob string) string {
	var out strings.Builder
	for rest := []rune(glob); len(rest) > 0; {
		switch {
		case rest[0] == '[':
			rest = translateSet(&out, rest[1:])
		case rest[0] == '\\' && len(rest) > 1:
			out.WriteString(string(rest[:2]))
			rest = rest[2:]
		default:
			out.WriteRune(rest[0])
			rest = rest[1:]
		}
	}
	return out.String()
}

// translateSet takes what follows a "[", and returns what follows its "]".
func translateSet(out *strings.Builder, rest []rune) []rune {
	next := func() string {
		if rest[0] == '\\' && len(rest) > 1 {
			rest = rest[1:]
		}
		member := `\` + string(rest[0])
		rest = rest[1:]
		return member
	}
	out.WriteByte('[')
	if len(rest) > 0 && (rest[0] == '!' || rest[0] == '^') {
		out.WriteByte('^')
		rest = rest[1:]
	}
	for first := true; len(rest) > 0; first = false {
		if rest[0] == ']' && !first {
			out.WriteByte(']')
			return rest[1:]
		}
		if class, members := namedClass(string(rest)); class != "" {
			out.WriteString(members)
			rest = rest[len(class):]
			continue
		}
		low := next()
		out.WriteString(low)
		if len(rest) > 1 && rest[0] == '-' && rest[1] != ']' {
			rest = rest[1:]
			out.WriteString(low + "-" + next())
		}
	}
	return nil
}

// namedClass returns the class, such as "[:digit:]", that text starts with, and each of its members escaped.
func namedClass(text string) (class, members string) {
	name, _, closed := strings.Cut(text, ":]")
	if !closed || !strings.HasPrefix(name, "[:") || strings.Trim(name[2:], "abcdefghijklmnopqrstuvwxyz") != "" {
		return "", ""
	}
	set, err := regexp.Compile("[" + name + ":]]")
	for c := byte(1); c < 128 && err == nil; c++ {
		if set.Match([]byte{c}) {
			members += `\` + string(c)
		}
	}
	return name + ":]", members
}

// matches is about the file alone, and not about the folders that it is in.
func (p pattern) matches(file string, isDir bool) bool {
	relative, inside := strings.CutPrefix(file, p.folder)
	switch {
	case !inside || p.foldersOnly && !isDir:
		return false
	case p.byName:
		return p.matchesWhole(p.segments, []string{path.Base(relative)})
	}
	return p.matchesWhole(p.segments, strings.Split(relative, "/"))
}

// matchesWhole reports whether segments match a path to its very end.
func (p pattern) matchesWhole(segments, parts []string) bool {
	switch {
	case len(segments) == 0 || len(parts) == 0:
		return len(segments) == len(parts)
	case segments[0] == anyDepth:
		return p.matchesWhole(segments[1:], parts) || p.matchesWhole(segments, parts[1:])
	}
	glob, name := segments[0], parts[0]
	if p.anyCase {
		glob, name = strings.ToLower(glob), strings.ToLower(name)
	}
	matched, _ := path.Match(glob, name)
	return matched && p.matchesWhole(segments[1:], parts[1:])
}

// ignoredBy lets the last pattern that matches decide.
func ignoredBy(patterns []pattern, file string, isDir bool) bool {
	for _, p := range slices.Backward(patterns) {
		if p.matches(file, isDir) {
			return !p.negated
		}
	}
	return false
}

// bringsBackByName reports whether a "!" line spells out a file's name. A wildcard is no decision about that file.
func bringsBackByName(patterns []pattern, file string) bool {
	name := path.Base(file)
	return slices.ContainsFunc(patterns, func(p pattern) bool {
		last := p.segments[len(p.segments)-1]
		return p.negated && strings.ReplaceAll(last, `\`, "") == name && p.matches(file, false)
	})
}

// patternFor is the glob that matches only this path.
func patternFor(literal string) string {
	return strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace(literal)
}
