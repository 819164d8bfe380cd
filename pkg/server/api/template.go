package api

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Template is a parsed route path such as /users/{id:[0-9]+}/posts.
type Template []TemplatePart

// TemplatePart is literal text, or a parameter if it has a Name.
type TemplatePart struct {
	Name string
	// Text is the literal text, or the parameter's regular expression: "" for one segment.
	Text string
}

// A parameter's name ends up in a header's name.
var parameterName = regexp.MustCompile(`^[\w.-]+$`)

// ParseTemplate reads a route's path.
func ParseTemplate(path string) (Template, error) {
	if !utf8.ValidString(path) {
		return nil, errors.New("a route's path must be UTF-8 text")
	}
	var template Template
	for path != "" {
		literal, rest, opened := strings.Cut(path, "{")
		if strings.Contains(literal, "}") {
			return nil, errors.New(`"}" closes no parameter; write one as in /users/{id}`)
		}
		if strings.ContainsFunc(literal, func(r rune) bool { return r == '?' || r == '#' || r < ' ' }) {
			return nil, errors.New("a route is only a path: leave out the query and any control characters")
		}
		if literal != "" {
			template = append(template, TemplatePart{Text: literal})
		}
		if !opened {
			break
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New(`"{" is never closed; write a parameter as in /users/{id}`)
		}
		parameter, err := template.parseParameter(rest[:end])
		if err != nil {
			return nil, err
		}
		template, path = append(template, parameter), rest[end+1:]
	}
	return template, nil
}

// closingBrace skips nested pairs, which patterns such as [0-9]{4} contain.
func closingBrace(text string) int {
	depth := 0
	for i, r := range text {
		switch {
		case r == '{':
			depth++
		case r == '}' && depth == 0:
			return i
		case r == '}':
			depth--
		}
	}
	return -1
}

func (t Template) parseParameter(text string) (TemplatePart, error) {
	name, pattern, _ := strings.Cut(text, ":")
	if !parameterName.MatchString(name) {
		return TemplatePart{}, fmt.Errorf("{%s} needs a name of letters, digits, \"_\" or \"-\", as in {id} or {id:[0-9]+}",
			text)
	}
	if slices.ContainsFunc(t, func(part TemplatePart) bool { return strings.EqualFold(part.Name, name) }) {
		return TemplatePart{}, fmt.Errorf("the parameter %q appears twice; give each its own name", name)
	}
	// Anchors around the pattern can only mean the parameter's own ends.
	if pattern = strings.TrimPrefix(pattern, "^"); !strings.HasSuffix(pattern, `\$`) {
		pattern = strings.TrimSuffix(pattern, "$")
	}
	// The pattern is compiled both alone and in a group, as `a)(b` passes only one and `\Q` only the other.
	for _, expression := range []string{pattern, "(" + pattern + ")"} {
		if _, err := regexp.Compile(expression); err != nil {
			return TemplatePart{}, fmt.Errorf("parameter %q: %w; a good one is {id:[0-9]+}", name, err)
		}
	}
	return TemplatePart{Name: name, Text: pattern}, nil
}

// Literal reports whether the template has no parameters.
func (t Template) Literal() bool {
	return !slices.ContainsFunc(t, func(part TemplatePart) bool { return part.Name != "" })
}

// shape is the template without its parameters' names.
func (t Template) shape() string {
	var shape strings.Builder
	for _, part := range t {
		if part.Name == "" {
			shape.WriteString(part.Text)
		} else {
			shape.WriteString("{" + cmp.Or(part.Text, "[^/]+") + "}")
		}
	}
	return shape.String()
}
