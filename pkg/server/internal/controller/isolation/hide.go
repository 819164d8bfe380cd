package isolation

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/server/api"
)

// hiddenValue stands in for what a viewer may not read.
const hiddenValue = "(hidden)"

// Hide takes out of an object the values that may be secret although they are in no Secret: variables, the
// credentials in URLs and in a broker's settings, and the copies that annotations hold.
func Hide(obj api.Object) {
	var h hider
	switch obj := obj.(type) {
	case *api.Environment:
		h.environment(&obj.Spec)
	case *api.Package:
		h.code(&obj.Spec)
		if len(obj.Spec.BuiltFor.Variables)+len(obj.Spec.BuildDefaults) > 0 { // It is a digest of those too.
			h.value(&obj.Status.BuildInputs)
		}
	case *api.Function:
		h.function(&obj.Spec)
		// A version is a digest of its Secrets too, against which a weak value could be guessed.
		for _, version := range []*string{&obj.Status.Rollout.ServingVersion, &obj.Status.Rollout.FailedVersion} {
			if *version != "" {
				*version = hiddenValue
			}
		}
	case *api.FunctionRevision:
		h.function(&obj.Spec.Function)
		h.code(&obj.Spec.Package)
		if served := servedEnvironment(obj); new(hider).environment(&served) {
			obj.Annotations[api.ServingAnnotation], h.found = hiddenValue, true
		}
	case *api.MessageQueueTrigger:
		var held []string
		obj.Spec.Metadata, held = obj.Spec.WithoutCredentials()
		h.found = len(held) > 0
		h.pod(obj.Spec.PodSpec)
	}
	delete(obj.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	if h.found {
		if obj.GetAnnotations() == nil {
			obj.SetAnnotations(map[string]string{})
		}
		obj.GetAnnotations()[api.HiddenAnnotation] = "true"
	}
}

// hider notes whether it has found anything to hide.
type hider struct{ found bool }

func (h *hider) value(text *string) {
	if *text != "" {
		*text, h.found = hiddenValue, true
	}
}

func (h *hider) function(spec *api.FunctionSpec) {
	for _, variables := range [][]api.EnvVar{spec.Env, spec.BuildEnv} {
		for i := range variables {
			h.value(&variables[i].Value)
		}
	}
	h.pod(spec.PodSpec)
}

func (h *hider) code(spec *api.PackageSpec) {
	for _, variables := range []map[string]string{spec.BuildDefaults, spec.BuiltFor.Variables} {
		for name := range variables {
			variables[name], h.found = hiddenValue, true
		}
	}
	for _, archive := range []*api.Archive{&spec.Source, &spec.Deployment} {
		if shown := download.Shown(archive.URL); shown != archive.URL {
			archive.URL, h.found = shown, true
		}
	}
}

func (h *hider) environment(spec *api.EnvironmentSpec) (found bool) {
	h.pod(spec.Runtime.PodSpec)
	h.pod(spec.Builder.PodSpec)
	h.container(spec.Runtime.Container)
	h.container(spec.Builder.Container)
	return h.found
}

func (h *hider) pod(pod *corev1.PodSpec) {
	if pod == nil {
		return
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		h.container(&container) // The copy shares its variables.
	}
}

func (h *hider) container(container *corev1.Container) {
	if container == nil {
		return
	}
	for i := range container.Env {
		h.value(&container.Env[i].Value)
	}
}
