package textfile

import (
	"fmt"
	"regexp"
	"strings"
)

// ReadEnv reads a dotenv file. A "$" in a value stays as it is, and no error shows a value.
// It refuses a value that names another of the file's variables, as tools disagree on what that means.
func ReadEnv(path string) (map[string]string, error) {
	entries, values, err := readEnv(path)
	for _, e := range entries {
		for _, reference := range e.references() {
			if _, own := values[reference[1]]; own {
				return nil, fmt.Errorf("%s:%d: the value of %s names the variable %s, and is not expanded\n"+
					"Write the whole value, or put it in single quotes to keep it as it is", path, e.line, e.key, reference[1])
			}
		}
	}
	return values, err
}

// ReadExpandedEnv is for a file that a project's framework would read. There ${NAME} stands for an earlier value.
func ReadExpandedEnv(path string) (map[string]string, error) {
	entries, _, err := readEnv(path)
	values := map[string]string{}
	for _, e := range entries {
		var pairs []string
		for _, reference := range e.references() {
			if value, own := values[reference[1]]; own {
				pairs = append(pairs, reference[0], value)
			}
		}
		values[e.key] = strings.NewReplacer(pairs...).Replace(e.value)
		if len(values[e.key]) > maxValueBytes {
			return nil, fmt.Errorf("%s:%d: %s expands to more than %d bytes", path, e.line, e.key, maxValueBytes)
		}
	}
	return values, err
}

// maxValueBytes is the most that Linux allows a variable.
const maxValueBytes = 128 << 10

type envEntry struct {
	key, value string
	line       int
	literal    bool
}

// references lists each ${NAME} or ${NAME:-DEFAULT}, with its name.
func (e envEntry) references() [][]string {
	if e.literal {
		return nil
	}
	return regexp.MustCompile(`\$\{(\w+)(?::?-[^}]*)?\}`).FindAllStringSubmatch(e.value, -1)
}

func readEnv(path string) ([]envEntry, map[string]string, error) {
	text, err := ReadUTF8(path)
	if err != nil {
		return nil, nil, err
	}
	entries, badLine := parseEnv(string(text))
	if badLine > 0 {
		return nil, nil, fmt.Errorf(`%s:%d: write KEY=VALUE, with a key of letters, digits, "-", "_" and ".", `+
			"and close each quote", path, badLine)
	}
	values := map[string]string{}
	for _, e := range entries {
		values[e.key] = e.value
	}
	return entries, values, nil
}

// parseEnv returns the entries, or the line at which the first starts that cannot be read.
func parseEnv(text string) (entries []envEntry, badLine int) {
	const (
		key     = `(?:export[ \t]+)?([-.\w]+)[ \t]*[=:]`
		comment = `[ \t]*(?:#.*)?`
		quoted  = `[ \t]*('[^']*'|"(?:[^"\\]|\\[\s\S])*"|` + "`[^`]*`)" + comment
		bare    = `[ \t]+#.*|[ \t]*([^'"\s].*?)??(?:[ \t]+#.*|[ \t]*)`
	)
	entry := regexp.MustCompile(`\A[ \t]*(?:` + key + `(?:` + quoted + `|` + bare + `)|` + comment + `)(?:\n|\z)`)
	unescape := strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`, `\\`, `\`)
	for line := 1; text != ""; {
		found := entry.FindStringSubmatch(text)
		if found == nil {
			return nil, line
		}
		e := envEntry{key: found[1], value: found[3], line: line}
		if quoted := found[2]; quoted != "" {
			e.value, e.literal = quoted[1:len(quoted)-1], quoted[0] == '\''
			if quoted[0] == '"' {
				e.value = unescape.Replace(e.value)
			}
		}
		if e.key != "" {
			entries = append(entries, e)
		}
		line, text = line+strings.Count(found[0], "\n"), text[len(found[0]):]
	}
	return entries, 0
}
