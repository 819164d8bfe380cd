package specdir

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// decoder fills Go values from one document. It follows their JSON field names in any
// letter case, as Fission does, and unlike a JSON decoder it knows the line of each.
type decoder struct {
	*reader
	source Source
	// strict refuses the unknown fields of a spec. A workflow that ignored a misspelt catch would skip its refund.
	strict bool
}

type entry struct {
	key, value *yaml.Node
	merged     bool
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// entries lists a mapping's own entries, and after them those that "<<" merges in.
func entries(mapping *yaml.Node) []entry {
	var own, merged []entry
	for pair := range slices.Chunk(mapping.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		switch {
		case key.ShortTag() != "!!merge":
			own = append(own, entry{key: key, value: value})
		case value.Kind == yaml.MappingNode:
			merged = append(merged, entries(value)...)
		default:
			for _, item := range value.Content {
				if item = resolve(item); item.Kind == yaml.MappingNode {
					merged = append(merged, entries(item)...)
				}
			}
		}
	}
	for i := range merged {
		merged[i].merged = true
	}
	return append(own, merged...)
}

// lookup follows field names down from a node. It returns nil if one is missing.
func lookup(node *yaml.Node, names ...string) *yaml.Node {
	if len(names) == 0 {
		return node
	}
	if node.Kind == yaml.MappingNode {
		for _, entry := range entries(node) {
			if strings.EqualFold(entry.key.Value, names[0]) {
				return lookup(entry.value, names[1:]...)
			}
		}
	}
	return nil
}

func (d decoder) kindOf(root *yaml.Node) string {
	kind := lookup(root, "kind")
	if kind == nil {
		return ""
	}
	d.mark("kind", kind)
	return strings.TrimSpace(kind.Value)
}

func (d decoder) mark(path string, node *yaml.Node) {
	d.source.lines[strings.ToLower(path)] = node.Line
}

func (d decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if node.ShortTag() == "!!null" {
		return
	}
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	node = d.expand(node, into.Kind())
	if expected := d.fill(node, into, path); expected != "" {
		d.problems = append(d.problems, d.source.Problem(path, "expected %s, found %s", expected, describe(node)))
	}
}

// fill returns what the node should have been, or "" if it fits.
func (d decoder) fill(node *yaml.Node, into reflect.Value, path string) (expected string) {
	switch target := into.Addr().Interface().(type) {
	case json.Unmarshaler:
		return unless(decodeAsJSON(node, target) == nil, customForm(into.Type()))
	case *[]byte:
		content, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		*target = content
		return unless(err == nil && node.Kind == yaml.ScalarNode, "text in base64")
	}
	switch into.Kind() {
	case reflect.Struct, reflect.Map:
		if node.Kind == yaml.MappingNode {
			d.fillEntries(node, into, path)
		}
		return unless(node.Kind == yaml.MappingNode, `fields of the form "name: value"`)
	case reflect.Slice:
		if node.Kind == yaml.SequenceNode {
			d.fillItems(node, into, path)
		}
		return unless(node.Kind == yaml.SequenceNode, "a list")
	case reflect.String:
		into.SetString(node.Value)
		return unless(node.Kind == yaml.ScalarNode, "text")
	case reflect.Bool:
		return unless(node.Decode(into.Addr().Interface()) == nil, "true or false")
	}
	return unless(node.ShortTag() == "!!int" && node.Decode(into.Addr().Interface()) == nil, "a whole number")
}

func unless(ok bool, text string) string {
	if ok {
		return ""
	}
	return text
}

func decodeAsJSON(node *yaml.Node, target json.Unmarshaler) error {
	var value any
	if err := node.Decode(&value); err != nil {
		return err
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return target.UnmarshalJSON(text)
}

func customForm(goType reflect.Type) string {
	switch goType.Name() {
	case "Quantity":
		return "a quantity such as 100m or 128Mi"
	case "RawExtension":
		return "a JSON Schema whose keys are all text"
	case "Time":
		return "a time such as 2006-01-02T15:04:05Z"
	}
	return "a number or text"
}

func describe(node *yaml.Node) string {
	switch node.Kind {
	case yaml.MappingNode:
		return "a set of fields"
	case yaml.SequenceNode:
		return "a list"
	}
	return fmt.Sprintf("%.60q", node.Value)
}

func (d decoder) fillItems(list *yaml.Node, into reflect.Value, path string) {
	into.Set(reflect.MakeSlice(into.Type(), len(list.Content), len(list.Content)))
	for i, item := range list.Content {
		at := fmt.Sprintf("%s[%d]", path, i)
		d.mark(at, item)
		d.decode(resolve(item), into.Index(i), at)
	}
}

func (d decoder) fillEntries(mapping *yaml.Node, into reflect.Value, path string) {
	if into.Kind() == reflect.Struct {
		d.fillFields(mapping, into, path)
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, entry := range slices.Backward(entries(mapping)) {
		at := path + "." + entry.key.Value
		d.mark(at, entry.key)
		value := reflect.New(into.Type().Elem()).Elem()
		d.decode(entry.value, value, at)
		into.SetMapIndex(reflect.ValueOf(entry.key.Value).Convert(into.Type().Key()), value)
	}
}
