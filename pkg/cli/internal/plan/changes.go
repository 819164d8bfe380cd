package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"fission.local/fission/pkg/server/api"
)

// Change is one field that an update alters. A value is JSON, or "" if the field is unset.
type Change struct {
	Field string `json:"field"`
	From  string `json:"from,omitempty"`
	To    string `json:"to,omitempty"`
}

func changes(live, stated api.Object) (found []Change) {
	from, to := flatten(live), flatten(stated)
	fields := slices.AppendSeq(slices.Collect(maps.Keys(from)), maps.Keys(to))
	slices.Sort(fields)
	for _, field := range slices.Compact(fields) {
		if from[field] != to[field] {
			found = append(found, Change{field, from[field], to[field]})
		}
	}
	if pkg, ok := live.(*api.Package); ok {
		if wanted := stated.(*api.Package).Status.BuildStatus; !satisfies(pkg.Status.BuildStatus, wanted) {
			found = append(found, Change{"status.buildstatus", toJSON(pkg.Status.BuildStatus), toJSON(wanted)})
		}
	}
	return found
}

// satisfies is false for a failed build, so that applying again tries it again.
func satisfies(status, wanted api.BuildStatus) bool {
	return status == api.BuildSucceeded || status == wanted || status == api.BuildRunning && wanted == api.BuildPending
}

func (s *Step) changesMoreThanMetadata() bool {
	return slices.ContainsFunc(s.Changes, func(change Change) bool {
		return !strings.HasPrefix(change.Field, "metadata.")
	})
}

// flatten returns all that a user states about an object, by field.
func flatten(obj api.Object) map[string]string {
	obj = obj.DeepCopyObject().(api.Object)
	api.Default(obj)
	fields := map[string]string{}
	switch obj := obj.(type) {
	case *api.Function:
		obj.Spec.Package.PackageRef.ResourceVersion = ""
	case *api.Package:
		fields["spec.source"], fields["spec.deployment"] = summary(obj.Spec.Source), summary(obj.Spec.Deployment)
		obj.Spec.Source, obj.Spec.Deployment = api.Archive{}, api.Archive{OCI: obj.Spec.Deployment.OCI}
	}
	for name, value := range obj.GetLabels() {
		fields["metadata.labels."+name] = toJSON(value)
	}
	for name, value := range obj.GetAnnotations() {
		fields["metadata.annotations."+name] = toJSON(value)
	}
	delete(fields, "metadata.annotations."+api.OriginAnnotation)
	delete(fields, "metadata.annotations."+api.YieldsAnnotation)
	delete(fields, "metadata.annotations."+pastAnnotation)
	// Every stored kind converts: it is plain data.
	whole, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	addFields(fields, "spec", whole["spec"])
	return fields
}

func addFields(fields map[string]string, path string, value any) {
	object, _ := value.(map[string]any)
	list, _ := value.([]any)
	switch {
	case len(object) > 0:
		for name, inner := range object {
			addFields(fields, path+"."+name, inner)
		}
	case len(list) > 0 && strings.HasPrefix(toJSON(list[0]), "{"):
		for i, item := range list {
			addFields(fields, fmt.Sprintf("%s[%d]", path, i), item)
		}
	case value != nil:
		fields[path] = toJSON(value)
	}
}

// summary is equal for archives with the same content and file name, wherever they are held.
// It is "" for an image, whose fields are compared one by one.
func summary(archive api.Archive) string {
	if archive.Empty() || archive.OCI != nil {
		return ""
	}
	var address, digest string
	if _, stored := archive.StoredID(); !stored && len(archive.Literal) == 0 {
		address = archive.URL
	}
	if sum := archive.SHA256(); sum != "" {
		digest = "sha256:" + sum
	}
	return toJSON(strings.Join(slices.DeleteFunc([]string{cmp.Or(address, archive.Filename), digest},
		func(part string) bool { return part == "" }), " "))
}

func toJSON(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Only plain data gets here.
	return strings.TrimSpace(text.String())
}
