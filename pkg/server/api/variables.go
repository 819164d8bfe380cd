package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// EnvVar is an environment variable.
// +kubebuilder:object:generate=true
type EnvVar struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	// ValueFrom takes the value from a key of a Secret or a ConfigMap in the function's namespace.
	ValueFrom *corev1.EnvVarSource `json:"valueFrom,omitempty"`
}

const variableNameAdvice = `use letters, digits and "_", as in "LOG_LEVEL"`

func (s *FunctionSpec) validateVariables(path *field.Path) (problems field.ErrorList) {
	for i, variable := range s.Env {
		problems = append(problems, variable.validate(path.Child("env").Index(i))...)
	}
	for i, variable := range s.BuildEnv {
		at := path.Child("buildEnv").Index(i)
		problems = slices.Concat(problems, variable.validate(at),
			check(variable.ValueFrom == nil, at.Child("valueFrom"), field.OmitValueType{},
				"give a value; a build reads a secret of env or envFrom if the package manager's settings name it"))
	}
	for i, source := range s.EnvFrom {
		problems = append(problems, validateEnvFrom(path.Child("envFrom").Index(i), source)...)
	}
	return problems
}

func (v EnvVar) validate(path *field.Path) field.ErrorList {
	hidden := field.OmitValueType{}
	problems := slices.Concat(
		check(len(validation.IsEnvVarName(v.Name)) == 0, path.Child("name"), v.Name, variableNameAdvice),
		check(!strings.Contains(v.Value, "\x00"), path.Child("value"), hidden, "a variable cannot hold a NUL byte"),
		check(v.Value == "" || v.ValueFrom == nil, path.Child("value"), hidden, "give value or valueFrom, not both"))
	switch source, at := v.ValueFrom, path.Child("valueFrom"); {
	case source == nil:
		return problems
	case source.SecretKeyRef != nil && *source == corev1.EnvVarSource{SecretKeyRef: source.SecretKeyRef}:
		key := source.SecretKeyRef
		return append(problems, validateKey(at.Child("secretKeyRef"), key.Name, key.Key)...)
	case source.ConfigMapKeyRef != nil && *source == corev1.EnvVarSource{ConfigMapKeyRef: source.ConfigMapKeyRef}:
		key := source.ConfigMapKeyRef
		return append(problems, validateKey(at.Child("configMapKeyRef"), key.Name, key.Key)...)
	default:
		return append(problems, field.Required(at, "give either secretKeyRef or configMapKeyRef, and nothing else"))
	}
}

func validateKey(path *field.Path, name, key string) field.ErrorList {
	return slices.Concat(
		validateDottedName(path.Child("name"), name),
		check(len(validation.IsConfigMapKey(key)) == 0, path.Child("key"), key, `use letters, digits, "-", "_" and "."`))
}

func validateEnvFrom(path *field.Path, source corev1.EnvFromSource) field.ErrorList {
	problems := check(len(validation.IsEnvVarName(cmp.Or(source.Prefix, "_"))) == 0,
		path.Child("prefix"), source.Prefix, variableNameAdvice)
	switch {
	case (source.SecretRef == nil) == (source.ConfigMapRef == nil):
		return append(problems, field.Required(path, "give either secretRef or configMapRef"))
	case source.SecretRef != nil:
		return append(problems, validateDottedName(path.Child("secretRef", "name"), source.SecretRef.Name)...)
	}
	return append(problems, validateDottedName(path.Child("configMapRef", "name"), source.ConfigMapRef.Name)...)
}

func (l *linkList) addVariables(path string, spec *FunctionSpec) {
	add := func(field string, i int, kind Kind, name string, optional *bool) {
		l.links = append(l.links, Link{
			Field: path + fmt.Sprintf(field, i), Kind: kind, Reference: Reference{l.namespace, name},
			Optional: optional != nil && *optional,
		})
	}
	for i, source := range spec.EnvFrom {
		if secret := source.SecretRef; secret != nil {
			add(".envFrom[%d].secretRef.name", i, KindSecret, secret.Name, secret.Optional)
		} else if config := source.ConfigMapRef; config != nil {
			add(".envFrom[%d].configMapRef.name", i, KindConfigMap, config.Name, config.Optional)
		}
	}
	for i, variable := range spec.Env {
		source := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{})
		if secret := source.SecretKeyRef; secret != nil {
			add(".env[%d].valueFrom.secretKeyRef.name", i, KindSecret, secret.Name, secret.Optional)
		} else if config := source.ConfigMapKeyRef; config != nil {
			add(".env[%d].valueFrom.configMapKeyRef.name", i, KindConfigMap, config.Name, config.Optional)
		}
	}
}
