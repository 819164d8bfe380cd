package api

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// ownObject is what each fission.io kind supplies.
type ownObject interface {
	status() *Status
	setDefaults()
	validate(spec *field.Path) field.ErrorList
}

// Default fills in what obj leaves implied: its kind, its namespace and those of its
// references. Tunable values stay unset; methods such as FunctionSpec.Timeout give them.
func Default(obj Object) {
	obj.GetObjectKind().SetGroupVersionKind(KindOf(obj).GroupVersionKind())
	if obj.GetNamespace() == "" {
		obj.SetNamespace(metav1.NamespaceDefault)
	}
	switch obj := obj.(type) {
	case ownObject:
		obj.setDefaults()
	case *corev1.Secret:
		if obj.Data == nil && len(obj.StringData) > 0 {
			obj.Data = map[string][]byte{}
		}
		for key, value := range obj.StringData {
			obj.Data[key] = []byte(value)
		}
		obj.StringData = nil
	}
}

// InvalidError lists all that is wrong with an object.
type InvalidError struct {
	Kind   Kind
	Name   string
	Fields field.ErrorList
}

func (e *InvalidError) Error() string {
	problems := make([]string, len(e.Fields))
	for i, problem := range e.Fields {
		problems[i] = problem.Error()
	}
	return fmt.Sprintf("%s %q is invalid: %s", e.Kind.Noun(), e.Name, strings.Join(problems, "; "))
}

// UnreadableAnnotation says why only part of a stored object could be read, which can happen
// to one that kubectl wrote. Such an object is invalid.
const UnreadableAnnotation = "fission.io/unreadable"

// Validate checks an object that has been through Default, on its own: it does not
// look up references. The error is an *InvalidError.
func Validate(obj Object) error {
	if cause, unreadable := obj.GetAnnotations()[UnreadableAnnotation]; unreadable {
		return &InvalidError{
			Kind: KindOf(obj), Name: obj.GetName(), Fields: check(false, field.NewPath("spec"), field.OmitValueType{}, cause),
		}
	}
	meta := field.NewPath("metadata")
	problems := slices.Concat(
		validateName(meta.Child("namespace"), obj.GetNamespace()),
		metavalidation.ValidateLabels(obj.GetLabels(), meta.Child("labels")),
		apivalidation.ValidateAnnotations(obj.GetAnnotations(), meta.Child("annotations")),
	)
	if kind := KindOf(obj); kind == KindSecret || kind == KindConfigMap || kind == KindFunctionRevision {
		problems = append(problems, validateDottedName(meta.Child("name"), obj.GetName())...)
	} else {
		problems = append(problems, validateName(meta.Child("name"), obj.GetName())...)
	}
	switch obj := obj.(type) {
	case ownObject:
		problems = append(problems, obj.validate(field.NewPath("spec"))...)
	case *corev1.Secret:
		problems = append(problems, validateKeys(obj.Data)...)
	case *corev1.ConfigMap:
		problems = slices.Concat(problems, validateKeys(obj.Data), validateKeys(obj.BinaryData))
	}
	if len(problems) == 0 {
		return nil
	}
	return &InvalidError{Kind: KindOf(obj), Name: obj.GetName(), Fields: problems}
}

// check is the list of one problem that holds when ok is false.
func check(ok bool, path *field.Path, value any, advice string) field.ErrorList {
	if ok {
		return nil
	}
	return field.ErrorList{field.Invalid(path, value, advice)}
}

func validateName(path *field.Path, name string) field.ErrorList {
	if name == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	return check(len(validation.IsDNS1123Label(name)) == 0, path, name,
		`use at most 63 lower-case letters, digits and inner dashes, as in "my-name-2"`)
}

func validateDottedName(path *field.Path, name string) field.ErrorList {
	return check(len(validation.IsDNS1123Subdomain(name)) == 0, path, name,
		`use lower-case letters, digits, and inner dashes or dots, as in "my-name.v2"`)
}

func validateKeys[V any](data map[string]V) (problems field.ErrorList) {
	for key := range data {
		problems = append(problems, check(len(validation.IsConfigMapKey(key)) == 0, field.NewPath("data"), key,
			`a key becomes a file name: use letters, digits, "-", "_" and "."`)...)
	}
	return problems
}

func validateCount[N int | int32 | int64](path *field.Path, count N) field.ErrorList {
	return check(count >= 0, path, count, "must not be negative")
}

// validateChoice accepts the empty value too, which always stands for a default.
func validateChoice[S ~string](path *field.Path, value S, choices ...S) field.ErrorList {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(path, string(value), choices)}
}

func validateResources(path *field.Path, resources corev1.ResourceRequirements) (problems field.ErrorList) {
	for name, request := range resources.Requests {
		limit := resources.Limits[name]
		at := path.Child("requests", string(name))
		problems = slices.Concat(problems,
			check(request.Sign() >= 0, at, request.String(), "must not be negative"),
			check(limit.IsZero() ||
				request.Cmp(limit) <= 0, at, request.String(), "must not exceed the limit of "+limit.String()))
	}
	return problems
}
