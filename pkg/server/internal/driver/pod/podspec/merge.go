package podspec

import (
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Merge lays an environment's settings over a pod: container over the pod's first container,
// whatever its name, and then spec over the whole. Either may be nil. The first container stays first.
func Merge(pod corev1.PodSpec, container *corev1.Container, spec *corev1.PodSpec) corev1.PodSpec {
	merged := pod.DeepCopy()
	if container != nil {
		first := overlay(&merged.Containers[0], container)
		first.Name = merged.Containers[0].Name
		merged.Containers[0] = *first
	}
	if spec != nil {
		merged = overlay(merged, spec)
	}
	// Fission's files hold one without a name where there is none.
	merged.ImagePullSecrets = slices.DeleteFunc(merged.ImagePullSecrets, func(secret corev1.LocalObjectReference) bool {
		return secret.Name == ""
	})
	return *merged
}

// overlay returns base with what is set in over. Unlike a strategic merge patch it takes an empty
// value to mean "unset", as Fission's files do, and never "remove".
func overlay[T any](base, over *T) *T {
	merged := new(T)
	convert(mergeValue("", tree(base), tree(over)), merged)
	return merged
}

func tree(value any) (generic any) {
	convert(value, &generic)
	return generic
}

func convert(from, to any) {
	text, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(text, to)
	}
	if err != nil {
		panic(err) // Both are API types, or were made from one.
	}
}

func mergeValue(field string, base, over any) any {
	switch over := over.(type) {
	case map[string]any:
		if base, ok := base.(map[string]any); ok {
			for name, value := range over {
				base[name] = mergeValue(name, base[name], value)
			}
			return base
		}
	case []any:
		if base, ok := base.([]any); ok {
			return mergeList(field, base, over)
		}
	}
	if base != nil && (over == nil || over == "") {
		return base
	}
	return over
}

// mergeList adds to a list whose items have a key, and replaces any other. Of two items with one
// key, containers are merged; for the rest the later wins, as a variable or a volume has one source.
func mergeList(field string, base, over []any) []any {
	var key string
	switch field {
	case "containers", "initContainers", "env", "volumes", "imagePullSecrets":
		key = "name"
	case "volumeMounts":
		key = "mountPath"
	case "ports":
		key = "containerPort"
	default:
		return over
	}
	for _, item := range over {
		at := slices.IndexFunc(base, func(other any) bool {
			return other.(map[string]any)[key] == item.(map[string]any)[key]
		})
		switch {
		case at < 0:
			base = append(base, item)
		case field == "containers" || field == "initContainers":
			base[at] = mergeValue(field, base[at], item)
		default:
			base[at] = item
		}
	}
	return base
}
