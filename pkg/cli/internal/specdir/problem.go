package specdir

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Problem is something wrong at one place in a spec file.
type Problem struct {
	File    string
	Line    int
	Field   string
	Message string
}

// String has the form that editors turn into a link.
func (p Problem) String() string {
	if p.Line > 0 {
		p.File = fmt.Sprintf("%s:%d", p.File, p.Line)
	}
	parts := []string{p.File, p.Field, p.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Problems is the error of a directory that cannot be applied.
type Problems []Problem

// Sorted returns the problems in the order of their files and lines.
func (p Problems) Sorted() Problems {
	return slices.SortedStableFunc(slices.Values(p), func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
}

// Err is nil if there are no problems.
func (p Problems) Err() error {
	if len(p) == 0 {
		return nil
	}
	return p.Sorted()
}

func (p Problems) Error() string {
	if len(p) == 1 {
		return p[0].String()
	}
	return fmt.Sprintf("the specs have %d errors:%s", len(p), p.list())
}

// list begins a line for each problem.
func (p Problems) list() (text string) {
	const mostShown = 50
	for _, problem := range p[:min(len(p), mostShown)] {
		text += "\n" + problem.String()
	}
	if len(p) > mostShown {
		text += fmt.Sprintf("\nand %d more", len(p)-mostShown)
	}
	return text
}

// Source is where a document was read. It is zero for one that no file holds.
type Source struct {
	File string
	// lines holds the line of each field, by its path in lower case, and under "" that of the document.
	lines map[string]int
}

// Problem places a message at a field or, if the document lacks it, at the nearest field around it.
func (s Source) Problem(field, format string, args ...any) Problem {
	at := strings.ToLower(field)
	for at != "" && s.lines[at] == 0 {
		at = at[:max(strings.LastIndexAny(at, ".["), 0)]
	}
	return Problem{File: s.File, Line: s.lines[at], Field: field, Message: fmt.Sprintf(format, args...)}
}

// Place is the file and line of a field, for a message about another document.
func (s Source) Place(field string) string {
	problem := s.Problem(field, "")
	return Problem{File: problem.File, Line: problem.Line}.String()
}

// Explain places each error of api.Validate at its field, and any other error at the document.
func (s Source) Explain(err error) (problems Problems) {
	if invalid, ok := errors.AsType[*api.InvalidError](err); ok {
		for _, field := range invalid.Fields {
			problems = append(problems, s.Problem(field.Field, "%s", field.ErrorBody()))
		}
	}
	if err != nil && len(problems) == 0 {
		return Problems{s.Problem("", "%v", err)}
	}
	return problems
}
