package serverless

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"fission.local/fission/internal/textfile"
)

// node is a value in a file: a map, a list, a string, or nil. It remembers which places have been read, so that
// nothing can be left out in silence.
type node struct {
	value any
	place string
	read  map[string]bool
}

// unknown stands for a value that only the other platform could work out.
type unknown struct{}

func newDocument(value any) node { return node{value: value, read: map[string]bool{}} }

func (n node) exists() bool { return n.value != nil }

// get returns a field. Every field of an unknown value is unknown too, so that no protection can hide in one.
func (n node) get(names ...string) node {
	for _, name := range names {
		n.place = strings.TrimPrefix(n.place+"."+name, ".")
		n.read[n.place] = true
		if _, isUnknown := n.value.(unknown); !isUnknown {
			fields, _ := n.value.(map[string]any)
			n.value = fields[name]
		}
	}
	return n
}

// peek is get for what counts as not deployed all the same.
func (n node) peek(names ...string) node {
	n.read = map[string]bool{}
	return n.get(names...)
}

// or returns the other if this one does not exist.
func (n node) or(other node) node {
	if n.exists() {
		return n
	}
	return other
}

// text is "" for anything but a known scalar.
func (n node) text() string {
	text, _ := n.value.(string)
	return text
}

func (n node) is(text string) bool { return strings.EqualFold(n.text(), text) }

// mayBeOn is false only for a setting that is certainly absent or off.
func (n node) mayBeOn() bool { return n.exists() && !n.is("false") }

// items takes a single value for a list of one.
func (n node) items() (items []node) {
	list, isList := n.value.([]any)
	if !isList && n.exists() {
		return []node{n}
	}
	for i, value := range list {
		place := fmt.Sprintf("%s[%d]", n.place, i)
		n.read[place] = true
		items = append(items, node{value, place, n.read})
	}
	return items
}

func (n node) first() node { return append(n.items(), node{read: n.read})[0] }

func (n node) texts() (texts []string) {
	for _, item := range n.items() {
		if item.text() != "" {
			texts = append(texts, item.text())
		}
	}
	return texts
}

// fields goes through a map in the order of its names.
func (n node) fields() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		fields, _ := n.value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if !yield(name, n.get(name)) {
				return
			}
		}
	}
}

// ignore counts some fields as read, with all that is in them.
func (n node) ignore(names ...string) {
	for _, name := range names {
		n.get(name).ignoreAll()
	}
}

func (n node) ignoreAll() { n.read[n.place+"*"] = true }

// unread lists the outermost places that nothing has looked at.
func (n node) unread() (places []string) {
	if n.place != "" && !n.read[n.place] {
		return []string{n.place}
	}
	if n.read[n.place+"*"] {
		return nil
	}
	switch value := n.value.(type) {
	case map[string]any:
		for name, field := range value {
			places = append(places, node{field, strings.TrimPrefix(n.place+"."+name, "."), n.read}.unread()...)
		}
	case []any:
		for i, item := range value {
			places = append(places, node{item, fmt.Sprintf("%s[%d]", n.place, i), n.read}.unread()...)
		}
	}
	return places
}

// maxValues bounds what a file expands to, by YAML's aliases or by variables.
const maxValues = 200_000

var errTooLarge = fmt.Errorf("it expands to more than %d values, or refers to itself", maxValues)

// readYAML keeps each scalar as it is written, and spells CloudFormation's tags out, as its JSON does.
func readYAML(path string) (any, error) {
	text, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
	}
	left := maxValues
	value := fromYAML(&document, &left)
	if left < 0 {
		return nil, errTooLarge
	}
	return value, nil
}

func fromYAML(n *yaml.Node, left *int) (value any) {
	*left--
	switch {
	case *left < 0 || n.Tag == "!!null" || n.Kind == 0:
		return nil
	case n.Kind == yaml.DocumentNode:
		return fromYAML(n.Content[0], left)
	case n.Kind == yaml.AliasNode:
		return fromYAML(n.Alias, left)
	case n.Kind == yaml.ScalarNode:
		value = n.Value
	case n.Kind == yaml.SequenceNode:
		list := []any{}
		for _, item := range n.Content {
			list = append(list, fromYAML(item, left))
		}
		value = list
	default:
		value = mapFromYAML(n, left)
	}
	switch name, _ := strings.CutPrefix(n.Tag, "!"); {
	case name == "" || name[0] == '!':
		return value
	case name == "Ref":
		return map[string]any{name: value}
	default:
		return map[string]any{"Fn::" + name: value}
	}
}

func mapFromYAML(n *yaml.Node, left *int) map[string]any {
	own, merged := map[string]any{}, map[string]any{}
	for pair := range slices.Chunk(n.Content, 2) {
		value := fromYAML(pair[1], left)
		if pair[0].Tag != "!!merge" {
			own[pair[0].Value] = value
			continue
		}
		for _, other := range slices.Backward(newDocument(value).items()) {
			fields, _ := other.value.(map[string]any)
			maps.Copy(merged, fields)
		}
	}
	maps.Copy(merged, own)
	return merged
}

// intrinsic returns the name and the argument of a CloudFormation function, if a value is a call of one.
func intrinsic(value any) (name string, argument any) {
	if fields, _ := value.(map[string]any); len(fields) == 1 {
		for name, argument := range fields {
			if name == "Ref" || strings.HasPrefix(name, "Fn::") {
				return name, argument
			}
		}
	}
	return "", nil
}

// mapValues returns a map or a list with each value changed, and anything else as it is.
func mapValues(value any, change func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		changed := map[string]any{}
		for name, field := range value {
			changed[name] = change(field)
		}
		return changed
	case []any:
		changed := []any{}
		for _, item := range value {
			changed = append(changed, change(item))
		}
		return changed
	}
	return value
}
