package snapshot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// Decode reads an object of a kind, whatever kind it claims. Nothing is lost silently: the
// entry names the fields that have no place here, or why the object cannot be read at all.
func Decode(kind api.Kind, raw json.RawMessage) *Entry {
	obj := kind.New()
	strict := json.NewDecoder(bytes.NewReader(raw))
	strict.DisallowUnknownFields()
	if strict.Decode(obj) == nil {
		return NewEntry(obj)
	}
	obj = kind.New()
	if err := json.Unmarshal(raw, obj); err != nil {
		var head struct{ Metadata api.Reference }
		_ = json.Unmarshal(raw, &head) // If even that fails, the entry has no name.
		namespace := cmp.Or(head.Metadata.Namespace, metav1.NamespaceDefault)
		entry := &Entry{ID: ID{Kind: kind, Namespace: namespace, Name: head.Metadata.Name}}
		entry.LeaveOut(raw, "it cannot be read: %s", strings.TrimPrefix(err.Error(), "json: "))
		return entry
	}
	dropped := droppedFields(raw, obj)
	entry := NewEntry(obj)
	if len(dropped) > 0 {
		entry.Original = raw
		entry.Note("dropped what has no equivalent: %s", listSome(dropped))
	}
	return entry
}

// droppedFields lists the values in the spec of raw that did not arrive in obj.
func droppedFields(raw json.RawMessage, obj api.Object) (dropped []string) {
	kept := map[string]bool{}
	for path := range fields(obj) {
		kept[strings.ToLower(path)] = true
	}
	for path, value := range fields(raw) {
		empty := value == nil || value == "" || value == false || value == 0.0
		if lower := strings.ToLower(path); strings.HasPrefix(lower, "spec.") && !empty && !kept[lower] {
			dropped = append(dropped, path)
		}
	}
	slices.Sort(dropped)
	return dropped
}
