// Package document reads and writes the JSON that passes through a workflow, by paths. Numbers and strings keep their
// text, and objects their order. Every document that it is given must have come from it.
package document

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ohler55/ojg/jp"
	"github.com/ohler55/ojg/oj"
)

// maxDepth leaves room to store a document within another, since encoding/json reads 10,000 levels.
const maxDepth = 1000

// Compact makes a document of JSON from elsewhere.
func Compact(text []byte) (json.RawMessage, error) {
	var compact bytes.Buffer
	text = bytes.ToValidUTF8(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\uFFFD")) // As any decoder reads it.
	if err := json.Compact(&compact, text); err != nil {
		return nil, err
	}
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxDepth {
		const spare = 10_000 - maxDepth
		if !json.Valid([]byte(strings.Repeat("[", spare) + compact.String() + strings.Repeat("]", spare))) {
			return nil, fmt.Errorf("it is nested more than %d levels deep", maxDepth)
		}
	}
	return compact.Bytes(), nil
}

// Of makes a document of a function's answer: its JSON, or else its text as a string, or null if there is none.
func Of(body []byte) json.RawMessage {
	if len(body) == 0 {
		return json.RawMessage("null")
	}
	if compact, err := Compact(body); err == nil {
		return compact
	}
	return Encode(string(body))
}

// Encode is json.Marshal, but leaves the documents within a value as they are. It is nil for what has no JSON.
func Encode(value any) json.RawMessage {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(value) != nil {
		return nil
	}
	return bytes.TrimSuffix(text.Bytes(), []byte("\n"))
}

func isWhole(path string) bool { return path == "" || path == "$" }

// Read returns a path's first match, or null. The path must be empty or valid.
func Read(doc json.RawMessage, path string) (_ json.RawMessage, found bool) {
	if isWhole(path) {
		return doc, true
	}
	root, _ := parse(string(doc))
	values, rest := filter(doc, root, path)
	for _, value := range values {
		if len(rest) == 0 {
			return format(nil, value), true
		}
		if matches := rest.Get(value); len(matches) > 0 {
			return format(nil, matches[0]), true
		}
	}
	return json.RawMessage("null"), false
}

// Write puts a value at each match of a path, and makes the objects that are missing on the way.
func Write(doc json.RawMessage, path string, value json.RawMessage) (json.RawMessage, error) {
	if isWhole(path) {
		return value, nil
	}
	if string(doc) == "null" {
		doc = json.RawMessage("{}")
	}
	root, _ := parse(string(doc))
	parents, rest := filter(doc, root, path)
	if len(parents) == 0 || len(rest) == 0 {
		return nil, errNoPlace
	}
	for _, parent := range parents {
		if !set(parent, rest, literal(value)) {
			return nil, errNoPlace
		}
	}
	return format(nil, root), nil
}

var errNoPlace = errors.New("the document has no object or array element there")

func set(parent any, path jp.Expr, value literal) bool {
	for end := 1; end < len(path); end++ {
		name, isName := path[end-1].(jp.Child)
		if _, descends := path[max(end-2, 0)].(jp.Descent); !isName || descends {
			continue
		}
		for _, found := range append(jp.R(), path[:end-1]...).Get(parent) {
			if members, isObject := found.(*object); isObject && members.values[string(name)] == nil {
				members.SetValueForKey(string(name), newObject())
			}
		}
	}
	return path.Set(parent, value) == nil && slices.Contains(path.Get(parent), any(value))
}

// filter follows a path through its last filter, and returns the rest of it. A filter cannot compare literals. So it
// is run on ordinary values, and its matches are then looked for among all that it was offered.
func filter(doc json.RawMessage, root any, path string) (matches []any, rest jp.Expr) {
	parsed, _ := jp.ParseString(path)
	parsed = slices.DeleteFunc(parsed, func(part jp.Frag) bool { _, is := part.(jp.Bracket); return is })
	offered, end := slices.Clone(parsed), 0
	for i, part := range parsed {
		if _, isFilter := part.(*jp.Filter); isFilter {
			offered[i], end = jp.Wildcard('*'), i+1
		}
	}
	if end == 0 {
		return []any{root}, parsed
	}
	ordinary := func(text []byte) any {
		value, _ := oj.Parse(text) // It is valid.
		return value
	}
	passed := map[string]bool{}
	for _, match := range parsed[:end].Get(ordinary(doc)) {
		passed[string(Encode(match))] = true
	}
	return slices.DeleteFunc(offered[:end].Get(root), func(value any) bool {
		return !passed[string(Encode(ordinary(format(nil, value))))]
	}), parsed[end:]
}
