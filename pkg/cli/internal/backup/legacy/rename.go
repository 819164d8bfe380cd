package legacy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/server/api"
)

// A name is an object's among those of its kind.
type name struct {
	kind api.Kind
	text string
}

// renames gives every name of a v0.1 document a valid one that no other of its kind has.
type renames struct {
	order []name
	to    map[name]string
	taken map[name]bool
	// used holds the new names of all kinds, as the old tool had one table for them.
	used map[string]bool
	// tried is the highest number that each stem has been given.
	tried map[string]int
}

// rename follows the document's own table where that is valid and unambiguous.
func rename(d *Document) *renames {
	r := &renames{
		order: namesIn(d), to: map[name]string{}, taken: map[name]bool{}, used: map[string]bool{}, tried: map[string]int{},
	}
	// Names that stay come first, so that no renamed object takes one of them.
	for _, old := range r.order {
		given := d.NameChanges[old.text]
		if given == old.text || given == "" && len(old.text) < validation.DNS1123LabelMaxLength {
			r.claim(old, old.text)
		}
	}
	for _, old := range r.order {
		r.claim(old, d.NameChanges[old.text])
	}
	invented := map[string]string{}
	for _, old := range r.order {
		r.claim(old, invented[old.text])
		if r.to[old] == "" {
			invented[old.text] = r.invent(cmp.Or(d.NameChanges[old.text], old.text))
			r.claim(old, invented[old.text])
		}
	}
	return r
}

// namesIn lists the names of objects in the old tool's order, and then those that only references have.
func namesIn(d *Document) []name {
	var names, referred []name
	for _, kind := range []api.Kind{api.KindFunction, api.KindHTTPTrigger, api.KindMessageQueueTrigger,
		api.KindKubernetesWatchTrigger, api.KindTimeTrigger, api.KindEnvironment} {
		for _, raw := range d.Objects[kind] {
			var obj struct{ Metadata, Function, Environment Metadata }
			_ = json.Unmarshal(raw, &obj) // The conversion reports what cannot be read.
			names = append(names, name{kind, obj.Metadata.Name})
			referred = append(referred, name{api.KindFunction, obj.Function.Name},
				name{api.KindEnvironment, obj.Environment.Name})
		}
	}
	return slices.DeleteFunc(append(names, referred...), func(n name) bool { return n.text == "" })
}

// claim gives old the candidate, unless it has a name already or the candidate will not do.
func (r *renames) claim(old name, candidate string) {
	if r.to[old] == "" && candidate != "" && !r.taken[name{old.kind, candidate}] &&
		len(validation.IsDNS1123Label(candidate)) == 0 {
		r.to[old], r.taken[name{old.kind, candidate}], r.used[candidate] = candidate, true, true
	}
}

func (r *renames) invent(from string) string {
	stem := strings.Map(func(c rune) rune {
		if c >= 'a' && c <= 'z' || c >= '0' && c <= '9' {
			return c
		}
		return '-'
	}, strings.ToLower(from))
	if stem = shorten(strings.TrimLeft(stem, "0123456789-"), 59); stem == "" {
		stem = "name-" + shortDigest(from)
	}
	candidate := stem
	for r.used[candidate] {
		r.tried[stem]++
		candidate = withSuffix(stem, fmt.Sprint(r.tried[stem]))
	}
	return candidate
}

// changes is the table that a v0.1 dump holds.
func (r *renames) changes() map[string]string {
	changes := map[string]string{}
	for _, old := range slices.Backward(r.order) {
		changes[old.text] = r.to[old]
	}
	return changes
}

func shorten(label string, length int) string {
	return strings.TrimRight(label[:min(len(label), length)], "-")
}

func withSuffix(label, suffix string) string {
	return shorten(label, validation.DNS1123LabelMaxLength-1-len(suffix)) + "-" + suffix
}

func shortDigest(text string) string { return fmt.Sprintf("%.3x", sha256.Sum256([]byte(text))) }
