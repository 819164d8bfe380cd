// Package variables reads the environment variables that a function takes from Secrets and ConfigMaps.
package variables

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"fission.local/fission/pkg/server/api"
)

// maxBytes is the most that Linux passes to a program as one "NAME=value".
const maxBytes = 128<<10 - 1

// Error says why a function cannot have its variables. It never holds a value.
type Error struct{ Reason, Message string }

func (e *Error) Error() string { return e.Message }

// Resolve returns all of a valid function's variables with their values. As in Kubernetes, Env wins
// over EnvFrom, and a later EnvFrom over an earlier one. A value that was read keeps a ValueFrom,
// so that a pod template can name its source. The result holds secrets: never store or show it.
func Resolve(lookup func(api.Key) api.Object, fn *api.Function) ([]api.EnvVar, *Error) {
	r, imported := reader{lookup, fn.Namespace}, map[string]api.EnvVar{}
	for _, from := range fn.Spec.EnvFrom {
		source := wholeSource(from)
		data, err := r.read(source)
		if err != nil {
			return nil, err
		}
		for key, value := range data {
			imported[from.Prefix+key] = api.EnvVar{Name: from.Prefix + key, Value: value, ValueFrom: source.selector(key)}
		}
	}
	var own []api.EnvVar
	for _, variable := range fn.Spec.Env {
		found, err := r.fill(&variable)
		if err != nil {
			return nil, err
		} else if found {
			own = append(own, variable)
			delete(imported, variable.Name)
		}
	}
	byName := func(a, b api.EnvVar) int { return strings.Compare(a.Name, b.Name) }
	all := append(slices.SortedFunc(maps.Values(imported), byName), own...)
	for _, variable := range all {
		if err := check(variable); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// source is a Secret or a ConfigMap that variables come from.
type source struct {
	kind     api.Kind
	name     string
	optional *bool
}

func wholeSource(from corev1.EnvFromSource) source {
	if secret := from.SecretRef; secret != nil {
		return source{api.KindSecret, secret.Name, secret.Optional}
	}
	return source{api.KindConfigMap, from.ConfigMapRef.Name, from.ConfigMapRef.Optional}
}

func keySource(from *corev1.EnvVarSource) (_ source, key string) {
	if secret := from.SecretKeyRef; secret != nil {
		return source{api.KindSecret, secret.Name, secret.Optional}, secret.Key
	}
	config := from.ConfigMapKeyRef
	return source{api.KindConfigMap, config.Name, config.Optional}, config.Key
}

func (s source) isOptional() bool { return s.optional != nil && *s.optional }

func (s source) selector(key string) *corev1.EnvVarSource {
	name := corev1.LocalObjectReference{Name: s.name}
	if s.kind == api.KindSecret {
		return &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: name, Key: key}}
	}
	return &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: name, Key: key}}
}

type reader struct {
	lookup    func(api.Key) api.Object
	namespace string
}

// read leaves out a ConfigMap's binary data, as Kubernetes does.
func (r reader) read(s source) (map[string]string, *Error) {
	switch obj := r.lookup(api.Key{Kind: s.kind, Namespace: r.namespace, Name: s.name}).(type) {
	case *corev1.ConfigMap:
		return obj.Data, nil
	case *corev1.Secret:
		data := map[string]string{}
		for key, value := range obj.Data {
			data[key] = string(value)
		}
		return data, nil
	}
	if s.isOptional() {
		return nil, nil
	}
	const missing = "%s %q does not exist in namespace %q; the function will start once it does"
	return nil, &Error{string(s.kind) + "Missing", fmt.Sprintf(missing, s.kind.Noun(), s.name, r.namespace)}
}

// fill gives a variable its value. It finds none, and no error, if an optional source lacks it.
func (r reader) fill(variable *api.EnvVar) (found bool, _ *Error) {
	if variable.ValueFrom == nil {
		return true, nil
	}
	s, key := keySource(variable.ValueFrom)
	data, err := r.read(s)
	if variable.Value, found = data[key]; found || err != nil || s.isOptional() {
		return found, err
	}
	const missing = "%s %q has no key %q for the variable %s; add it with: " +
		"fission %[1]s update %[2]s -n %[5]s --from-literal %[3]s=VALUE"
	return false, &Error{"KeyMissing", fmt.Sprintf(missing, s.kind.Noun(), s.name, key, variable.Name, r.namespace)}
}

func check(variable api.EnvVar) *Error {
	var problem string
	switch {
	case variable.ValueFrom == nil:
		return nil
	case len(validation.IsEnvVarName(variable.Name)) > 0:
		problem = "that is not a valid name"
	case !utf8.ValidString(variable.Value) || strings.Contains(variable.Value, "\x00"):
		problem = "its value is not text"
	case len(variable.Name+"=")+len(variable.Value) > maxBytes:
		problem = "its value is past the limit of 128 KiB"
	default:
		return nil
	}
	s, key := keySource(variable.ValueFrom)
	const unusable = "the key %q of %s %q cannot be the variable %s: %s; with --%[2]s %[3]s it is a file instead"
	return &Error{"VariableInvalid", fmt.Sprintf(unusable, key, s.kind.Noun(), s.name, variable.Name, problem)}
}
