// Package variables gives functions environment variables from Secrets and ConfigMaps.
package variables

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// Flags are --env-from-secret, --env-from-configmap and --build-var.
type Flags struct{ secrets, configMaps, build []string }

// Add adds the flags to a command.
func (f *Flags) Add(flags *pflag.FlagSet) {
	const forms = ": `NAME` for all its keys, NAME/KEY or NAME/KEY:VARIABLE; repeat for more"
	flags.StringArrayVar(&f.secrets, "env-from-secret", nil, "Variables from a secret"+forms)
	flags.StringArrayVar(&f.configMaps, "env-from-configmap", nil, "Variables from a configmap"+forms)
	flags.StringArrayVar(&f.build, "build-var", nil,
		"A variable for the build alone, as `KEY=VALUE`, or KEY- to remove it; repeat for more")
}

// Apply replaces all that a function takes from secrets, or from configmaps, if that flag is given.
// An empty value leaves none.
func (f *Flags) Apply(spec *api.FunctionSpec) error {
	return cmp.Or(replace(spec, api.KindConfigMap, f.configMaps), replace(spec, api.KindSecret, f.secrets),
		f.applyBuild(spec))
}

func (f *Flags) applyBuild(spec *api.FunctionSpec) error {
	for _, text := range f.build {
		name, value, assigned := strings.Cut(text, "=")
		removal := false
		if !assigned {
			name, removal = strings.CutSuffix(name, "-")
		}
		if name == "" || !assigned && !removal {
			return session.Usagef("--build-var takes KEY=VALUE, or KEY- to remove one")
		}
		spec.BuildEnv = slices.DeleteFunc(spec.BuildEnv, func(v api.EnvVar) bool { return v.Name == name })
		if assigned {
			spec.BuildEnv = append(spec.BuildEnv, api.EnvVar{Name: name, Value: value})
			slices.SortFunc(spec.BuildEnv, func(a, b api.EnvVar) int { return strings.Compare(a.Name, b.Name) })
		}
	}
	return nil
}

func replace(spec *api.FunctionSpec, kind api.Kind, values []string) error {
	if len(values) == 0 {
		return nil
	}
	secret := kind == api.KindSecret
	spec.EnvFrom = slices.DeleteFunc(spec.EnvFrom, func(from corev1.EnvFromSource) bool {
		return (from.SecretRef != nil) == secret
	})
	spec.Env = slices.DeleteFunc(spec.Env, func(variable api.EnvVar) bool {
		return variable.ValueFrom != nil && (variable.ValueFrom.SecretKeyRef != nil) == secret
	})
	for _, value := range values {
		name, selection, keyed := strings.Cut(value, "/")
		key, variable, renamed := strings.Cut(selection, ":")
		switch {
		case value == "":
		// The message leaves the text out: someone who writes KEY=VALUE here has given a secret.
		case name == "" || keyed && key == "" || renamed && variable == "" || strings.Contains(value, "="):
			return session.Usagef("--env-from-%s takes NAME, NAME/KEY or NAME/KEY:VARIABLE", kind.Noun())
		case keyed:
			added := api.EnvVar{Name: cmp.Or(variable, key), ValueFrom: oneKey(kind, name, key)}
			spec.Env = append(slices.DeleteFunc(spec.Env, func(v api.EnvVar) bool { return v.Name == added.Name }), added)
		default:
			spec.EnvFrom = append(spec.EnvFrom, allKeys(kind, name))
		}
	}
	return nil
}

func oneKey(kind api.Kind, name, key string) *corev1.EnvVarSource {
	object := corev1.LocalObjectReference{Name: name}
	if kind == api.KindSecret {
		return &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{LocalObjectReference: object, Key: key}}
	}
	return &corev1.EnvVarSource{ConfigMapKeyRef: &corev1.ConfigMapKeySelector{LocalObjectReference: object, Key: key}}
}

func allKeys(kind api.Kind, name string) corev1.EnvFromSource {
	object := corev1.LocalObjectReference{Name: name}
	if kind == api.KindSecret {
		return corev1.EnvFromSource{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: object}}
	}
	return corev1.EnvFromSource{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: object}}
}

// Describe lists a function's variables and where they come from. It leaves out the values, which are often secret.
func Describe(spec *api.FunctionSpec) string {
	var list []string
	for _, variable := range spec.Env {
		switch from := cmp.Or(variable.ValueFrom, &corev1.EnvVarSource{}); {
		case from.SecretKeyRef != nil:
			variable.Name += " (secret " + from.SecretKeyRef.Name + "/" + from.SecretKeyRef.Key + ")"
		case from.ConfigMapKeyRef != nil:
			variable.Name += " (configmap " + from.ConfigMapKeyRef.Name + "/" + from.ConfigMapKeyRef.Key + ")"
		}
		list = append(list, variable.Name)
	}
	for _, from := range spec.EnvFrom {
		if from.SecretRef != nil {
			list = append(list, from.Prefix+"* (secret "+from.SecretRef.Name+")")
		} else if from.ConfigMapRef != nil {
			list = append(list, from.Prefix+"* (configmap "+from.ConfigMapRef.Name+")")
		}
	}
	for _, variable := range spec.BuildEnv {
		list = append(list, variable.Name+" (build)")
	}
	return strings.Join(list, ",")
}
