package kubestore

import (
	"encoding/json"

	"fission.local/fission/pkg/server/api"
)

// decode never fails, or one object would break the list that holds all the others. The
// schemas leave parts such as a podspec unchecked, so Kubernetes may store what our types
// cannot hold. Such an object keeps what could be read, and an annotation that invalidates it.
//
// Names match in any letter case, which honours old spellings such as "Concurrency".
func decode(kind api.Kind, text []byte) api.Object {
	obj := kind.New()
	if problem := json.Unmarshal(text, obj); problem != nil {
		// Decoding may have stopped in the spec, before it came to the status.
		var parts map[string]json.RawMessage
		_ = json.Unmarshal(text, &parts)
		delete(parts, "spec")
		rest, _ := json.Marshal(parts)
		_ = json.Unmarshal(rest, obj)

		annotations := obj.GetAnnotations()
		if annotations == nil {
			annotations = map[string]string{}
		}
		annotations[api.UnreadableAnnotation] = problem.Error()
		obj.SetAnnotations(annotations)
	}
	obj.GetObjectKind().SetGroupVersionKind(kind.GroupVersionKind())
	obj.SetManagedFields(nil)
	return obj
}
