package specdir

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"fission.local/fission/internal/suggest"
)

// fieldsOf returns a struct's fields by their JSON names, with those of its inline parts.
func fieldsOf(value reflect.Value) map[string]reflect.Value {
	fields := map[string]reflect.Value{}
	for field, content := range value.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(content))
		case name != "" && name != "-":
			fields[name] = content
		}
	}
	return fields
}

func (d decoder) fillFields(mapping *yaml.Node, into reflect.Value, path string) {
	fields := fieldsOf(into)
	names := slices.Sorted(maps.Keys(fields))
	seen := map[string]bool{}
	for _, entry := range entries(mapping) {
		name := entry.key.Value
		if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
			name = names[i]
		}
		at := strings.TrimPrefix(path+"."+name, ".")
		if seen[name] && entry.merged || isIrrelevant(at) {
			continue
		}
		d.mark(at, entry.key)
		switch field, known := fields[name]; {
		case seen[name]:
			d.problems = append(d.problems, d.source.Problem(at, "is given twice; letter case does not tell fields apart"))
		case known:
			d.decode(entry.value, field, at)
		default:
			d.unknownField(at, entry, names)
		}
		seen[name] = true
	}
}

// isIrrelevant reports whether a field says nothing about what to deploy. Fission writes
// some such fields, and so does a cluster that an object was exported from.
func isIrrelevant(path string) bool {
	switch strings.ToLower(path) {
	case "apiversion", "kind", "status",
		"metadata.creationtimestamp", "metadata.managedfields", "metadata.clustername", "metadata.initializers",
		"spec.documentationurl", "spec.runtime.loadendpointport", "spec.runtime.loadendpointpath",
		"spec.runtime.functionendpointport":
		return true
	}
	return false
}

func (d decoder) unknownField(path string, entry entry, known []string) {
	message, list := "unknown field, which is ignored", &d.Warnings
	if d.strict && !strings.HasPrefix(path, "metadata.") {
		message, list = "unknown field", &d.problems
	}
	nearest, misspelt := suggest.Nearest(entry.key.Value, known)
	switch {
	case isEmpty(entry.value) && !misspelt:
		return // Each release of Fission writes the empty values of fields of its own.
	case misspelt:
		message += fmt.Sprintf(". Did you mean %q?", nearest)
	case path == entry.key.Value && slices.Contains(known, "spec"):
		message += ". Should it be indented, under spec or metadata?"
	}
	*list = append(*list, d.source.Problem(path, "%s", message))
}

func isEmpty(node *yaml.Node) bool {
	switch node = resolve(node); node.Kind {
	case yaml.ScalarNode:
		return node.ShortTag() == "!!null" || slices.Contains([]string{"", "0", "false"}, node.Value)
	case yaml.MappingNode:
		return !slices.ContainsFunc(entries(node), func(e entry) bool { return !isEmpty(e.value) })
	}
	return len(node.Content) == 0
}
