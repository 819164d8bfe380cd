package specdir

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// patch makes in a mapping the changes that lead from before to after.
func patch(mapping, before, after *yaml.Node) {
	for _, entry := range entries(before) {
		if valueOf(after, entry.key.Value) == nil {
			set(mapping, entry.key, nil)
		}
	}
	for _, entry := range entries(after) {
		old, own := valueOf(before, entry.key.Value), indexOf(mapping, entry.key.Value)
		switch {
		case old != nil && same(old, entry.value):
		case old != nil && old.Kind == yaml.MappingNode && own >= 0 && mapping.Content[own+1].Kind == yaml.MappingNode:
			patch(mapping.Content[own+1], old, entry.value)
		default:
			if old != nil && own >= 0 {
				keepItems(mapping.Content[own+1], old, entry.value)
			}
			set(mapping, entry.key, entry.value)
		}
	}
}

// keepItems puts a list's unchanged items into after as they are written, with their variables and comments.
func keepItems(written, before, after *yaml.Node) {
	if written.Kind != yaml.SequenceNode || len(written.Content) != len(before.Content) {
		return
	}
	for i, item := range after.Content {
		if at := slices.IndexFunc(before.Content, func(old *yaml.Node) bool { return same(old, item) }); at >= 0 {
			after.Content[i] = written.Content[at]
		}
	}
}

// indexOf finds a mapping's own key. One in another letter case will do if there is no exact one.
func indexOf(mapping *yaml.Node, key string) int {
	found := -1
	for i := 0; i < len(mapping.Content); i += 2 {
		if name := mapping.Content[i].Value; name == key || found < 0 && strings.EqualFold(name, key) {
			found = i
		}
	}
	return found
}

func valueOf(mapping *yaml.Node, key string) *yaml.Node {
	if i := indexOf(mapping, key); i >= 0 && mapping.Content[i].Value == key {
		return mapping.Content[i+1]
	}
	return nil
}

// set removes the key if value is nil.
func set(mapping, key, value *yaml.Node) {
	i := indexOf(mapping, key.Value)
	if value == nil && i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
		i = -1
	}
	if value == nil && lookup(mapping, key.Value) != nil {
		value = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"} // It overrides what "<<" merges in.
	}
	switch {
	case value == nil:
	case i < 0:
		mapping.Content = append(mapping.Content, key, value)
	default:
		value.LineComment = mapping.Content[i+1].LineComment
		mapping.Content[i+1] = value
	}
}

func same(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, same)
}
