package serverless

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// resolver fills in the ${...} of a serverless.yml.
type resolver struct {
	root       any
	dir, stage string
	// left counts down the steps, and depth is that of the variables being resolved.
	left, depth int
}

const (
	maxDepth     = 30
	maxTextBytes = 1 << 20
)

func (r *resolver) resolve(value any) any {
	r.left--
	text, isText := value.(string)
	switch name, _ := intrinsic(value); {
	case name != "" || r.left < 0:
		return unknown{}
	case isText:
		return r.expand(text)
	}
	return mapValues(value, r.resolve)
}

// expand gives a text that is one variable that variable's value, which may be a map.
func (r *resolver) expand(text string) any {
	r.depth++
	defer func() { r.depth-- }()
	var result string
	for {
		start := strings.Index(text, "${")
		length := variableLength(text[max(start, 0):])
		if start < 0 || length < 0 {
			return result + text
		}
		if r.depth > maxDepth || len(result) > maxTextBytes {
			return unknown{}
		}
		value := r.variable(text[start+2 : start+length-1])
		part, isText := value.(string)
		switch {
		case value == nil:
			return unknown{}
		case result == "" && length == len(text):
			return value
		case !isText:
			return unknown{}
		}
		result, text = result+text[:start]+part, text[start+length:]
	}
}

// variableLength is that of the variable which a text begins with, or -1 if that is never closed.
func variableLength(text string) int {
	depth := 0
	for i, c := range text {
		switch c {
		case '{':
			depth++
		case '}':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return -1
}

// choices splits a variable at the commas that are its own.
func choices(text string) (all []string) {
	var quote rune
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
		case c == '"' || c == '\'':
			quote = c
		case c == '{' || c == '(':
			depth++
		case c == '}' || c == ')':
			depth--
		case c == ',' && depth == 0:
			all, start = append(all, text[start:i]), i+1
		}
	}
	return append(all, text[start:])
}

// variable returns the first choice that has a value. One that only AWS could answer is unknown, and not absent:
// its fallback is meant for development.
func (r *resolver) variable(text string) any {
	for i, choice := range choices(text) {
		choice = strings.TrimSpace(choice)
		var value any
		switch isQuoted := len(choice) > 1 && strings.ContainsAny(choice[:1], `"'`); {
		case isQuoted:
			value = r.expand(choice[1 : len(choice)-1])
		case strings.HasPrefix(choice, "${") && variableLength(choice) == len(choice):
			value = r.variable(choice[2 : len(choice)-1])
		case i > 0 && choice == "null":
		case i > 0 && !strings.ContainsAny(choice, ":("):
			value = choice
		default:
			address, _ := r.expand(choice).(string)
			value = r.source(address)
		}
		if value != nil {
			return value
		}
	}
	return nil
}

func (r *resolver) source(address string) any {
	if file := regexp.MustCompile(`^file\((.+\.(?:ya?ml|json))\)(?::(.*))?$`).FindStringSubmatch(address); file != nil {
		content, err := readYAML(filepath.Join(r.dir, file[1]))
		if os.IsNotExist(err) {
			return nil
		} else if err != nil {
			return unknown{}
		}
		return r.at(content, file[2])
	}
	switch source, name, _ := strings.Cut(address, ":"); {
	case source == "self":
		return r.own(name)
	case source == "env":
		if value, set := os.LookupEnv(name); set {
			return value
		}
		return nil
	case address == "opt:stage" && r.stage != "":
		return r.stage
	case source == "opt":
		return nil
	case address == "sls:stage":
		return r.stageName()
	case address == "aws:region":
		return r.own("provider.region")
	case source == "param":
		stage, _ := r.stageName().(string)
		return r.firstOf("stages."+stage+".params."+name, "params."+stage+"."+name,
			"stages.default.params."+name, "params.default."+name)
	}
	return unknown{}
}

// own knows the framework's defaults too.
func (r *resolver) own(path string) any {
	value := r.at(r.root, path)
	switch {
	case path == "provider.stage" && (value == nil || r.stage != ""):
		return cmp.Or(r.stage, "dev")
	case path == "provider.region" && value == nil:
		return "us-east-1"
	}
	return value
}

func (r *resolver) stageName() any { return r.own("provider.stage") }

func (r *resolver) firstOf(paths ...string) any {
	for _, path := range paths {
		if value := r.at(r.root, path); value != nil {
			return value
		}
	}
	return nil
}

// at resolves only what lies on the way, as the rest may refer to the value that is being looked for.
func (r *resolver) at(value any, path string) any {
	resolved := false
	for _, name := range slices.DeleteFunc(strings.Split(path, "."), func(name string) bool { return name == "" }) {
		if text, isText := value.(string); isText && !resolved {
			value, resolved = r.resolve(text), true
		}
		value = newDocument(value).get(name).value
	}
	if resolved {
		return value
	}
	return r.resolve(value)
}
