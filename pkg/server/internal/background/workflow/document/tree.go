package document

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

// A tree is a document that has been parsed for a path. Its values are *object, []any and literal.

// literal is a string, number, boolean or null as it was written, so that no digit is lost.
type literal string

// object keeps the order of its members, so that a path's first match is the same at each replay. It is a jp.Keyed.
type object struct {
	keys   []string
	values map[string]any
}

func (o *object) Keys() []string { return o.keys }

func (o *object) ValueForKey(key string) (any, bool) {
	value, found := o.values[key]
	return value, found
}

func (o *object) SetValueForKey(key string, value any) {
	if _, found := o.values[key]; !found {
		o.keys = append(o.keys, key)
	}
	o.values[key] = value
}

func (o *object) RemoveValueForKey(key string) {
	o.keys = slices.DeleteFunc(o.keys, func(other string) bool { return other == key })
	delete(o.values, key)
}

func newObject() *object { return &object{values: map[string]any{}} }

// parse reads the first value of text that is valid and compact.
func parse(text string) (value any, rest string) {
	switch text[0] {
	case '{':
		members := newObject()
		for rest = text[1:]; rest[0] != '}'; rest = strings.TrimPrefix(rest, ",") {
			end := endOfString(rest)
			key := rest[1 : end-1]
			if strings.Contains(key, `\`) {
				_ = json.Unmarshal([]byte(rest[:end]), &key) // It is valid.
			}
			value, rest = parse(rest[end+1:])
			members.SetValueForKey(key, value)
		}
		return members, rest[1:]
	case '[':
		elements := []any{}
		for rest = text[1:]; rest[0] != ']'; rest = strings.TrimPrefix(rest, ",") {
			value, rest = parse(rest)
			elements = append(elements, value)
		}
		return elements, rest[1:]
	case '"':
		end := endOfString(text)
		return literal(text[:end]), text[end:]
	}
	if end := strings.IndexAny(text, ",]}"); end >= 0 {
		return literal(text[:end]), text[end:]
	}
	return literal(text), ""
}

func endOfString(text string) int {
	end := 1
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return end + 1
}

// format undoes parse.
func format(text []byte, value any) []byte {
	switch value := value.(type) {
	case *object:
		text = append(text, '{')
		for i, key := range value.keys {
			if i > 0 {
				text = append(text, ',')
			}
			text = format(append(append(text, Encode(key)...), ':'), value.values[key])
		}
		return append(text, '}')
	case []any:
		text = append(text, '[')
		for i, element := range value {
			if i > 0 {
				text = append(text, ',')
			}
			text = format(text, element)
		}
		return append(text, ']')
	case map[string]any: // The library makes these on the way to what it sets.
		return format(text, &object{slices.Sorted(maps.Keys(value)), value})
	case literal:
		return append(text, value...)
	}
	return append(text, "null"...)
}
