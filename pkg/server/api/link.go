package api

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Link is a field of one object that names another.
type Link struct {
	// Field is the field's path, such as "spec.secrets[0].name".
	Field string
	// Kind and Reference identify the other object. The namespace is filled in.
	Kind Kind
	Reference
	// InPod marks a Secret or ConfigMap that Kubernetes reads to start a pod, and Fission never does.
	InPod bool
	// Optional marks an object that need not exist.
	Optional bool
}

// Links lists the objects that obj names, whether or not they exist. It is the one statement
// of what refers to what: watches, admission, spec checks, dumps and restores all follow it.
func Links(obj Object) []Link {
	l := &linkList{namespace: obj.GetNamespace()}
	switch obj := obj.(type) {
	case *Environment:
		l.addInPod("spec.imagepullsecret", KindSecret, obj.Spec.ImagePullSecret)
		l.addPod("spec.runtime.podspec", obj.Spec.Runtime.PodSpec)
		l.addPod("spec.builder.podspec", obj.Spec.Builder.PodSpec)
		l.addContainer("spec.runtime.container", obj.Spec.Runtime.Container)
		l.addContainer("spec.builder.container", obj.Spec.Builder.Container)
	case *Package:
		l.add("spec.environment.name", KindEnvironment, obj.Spec.Environment)
		l.addPullSecrets("spec", obj.Namespace, &obj.Spec)
	case *Function:
		l.add("spec.environment.name", KindEnvironment, obj.Spec.Environment)
		l.add("spec.package.packageref.name", KindPackage, obj.Spec.Package.PackageRef.Reference)
		l.addSettings("spec", &obj.Spec)
	case *FunctionRevision: // It holds a copy of its package.
		l.add("spec.function.environment.name", KindEnvironment, obj.Spec.Function.Environment)
		l.addSettings("spec.function", &obj.Spec.Function)
		l.add("spec.functionName", KindFunction, Reference{Name: obj.Spec.FunctionName})
		l.addCopies(obj)
		l.addPullSecrets("spec.package", obj.Spec.Function.Package.PackageRef.Namespace, &obj.Spec.Package)
	case *Workflow:
		for path, state := range obj.Spec.AllStates() {
			if state.Function != nil {
				l.add(path+".function.name", KindFunction, Reference{Name: state.Function.Name})
			}
		}
	case *HTTPTrigger:
		l.add("spec.access.apiKeys", KindSecret, Reference{Name: obj.Spec.Access.APIKeys})
		l.add("spec.tlsSecret", KindSecret, Reference{Name: obj.Spec.TLSSecret})
	case *MessageQueueTrigger:
		l.add("spec.secret", KindSecret, Reference{Name: obj.Spec.Secret})
	case *CanaryConfig:
		l.add("spec.trigger", KindHTTPTrigger, Reference{Name: obj.Spec.Trigger})
	}
	if reference := FunctionReferenceOf(obj); reference != nil {
		l.addTargets(reference)
	}
	return l.links
}

type linkList struct {
	namespace string
	links     []Link
}

func (l *linkList) add(field string, kind Kind, to Reference) {
	if to.Name != "" {
		to.Namespace = cmp.Or(to.Namespace, l.namespace)
		l.links = append(l.links, Link{Field: field, Kind: kind, Reference: to})
	}
}

func (l *linkList) addInPod(field string, kind Kind, name string) {
	if name != "" {
		l.links = append(l.links, Link{Field: field, Kind: kind, Reference: Reference{l.namespace, name}, InPod: true})
	}
}

func (l *linkList) addPullSecrets(path, namespace string, spec *PackageSpec) {
	if image := spec.Deployment.OCI; image != nil {
		for i, secret := range image.ImagePullSecrets {
			field := fmt.Sprintf("%s.deployment.oci.imagePullSecrets[%d].name", path, i)
			l.add(field, KindSecret, Reference{namespace, secret.Name})
		}
	}
}

func (l *linkList) addTargets(reference *FunctionReference) {
	if reference.Workflow != "" {
		l.add("spec.functionref.workflow", KindWorkflow, Reference{Name: reference.Workflow})
		return
	}
	for _, target := range reference.Targets() {
		nameField, revisionField := "spec.functionref.name", "spec.functionref.revision"
		if reference.Type == ReferenceByWeights {
			nameField = "spec.functionref.functionweights." + target.String()
			revisionField = nameField
		}
		l.add(nameField, KindFunction, Reference{Name: target.Function})
		if target.Revision != 0 {
			l.add(revisionField, KindFunctionRevision, Reference{Name: target.RevisionName()})
		}
	}
}

// addSettings ignores the namespaces that are given, since a function reads only from its own.
func (l *linkList) addSettings(path string, spec *FunctionSpec) {
	for i, secret := range spec.Secrets {
		l.add(fmt.Sprintf("%s.secrets[%d].name", path, i), KindSecret, Reference{Name: secret.Name})
	}
	for i, configMap := range spec.ConfigMaps {
		l.add(fmt.Sprintf("%s.configmaps[%d].name", path, i), KindConfigMap, Reference{Name: configMap.Name})
	}
	l.addVariables(path, spec)
	l.addPod(path+".podspec", spec.PodSpec)
}

func (l *linkList) addPod(field string, pod *corev1.PodSpec) {
	if pod == nil {
		return
	}
	for _, secret := range pod.ImagePullSecrets {
		l.addInPod(field, KindSecret, secret.Name)
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			l.addInPod(field, KindSecret, volume.Secret.SecretName)
		}
		if volume.ConfigMap != nil {
			l.addInPod(field, KindConfigMap, volume.ConfigMap.Name)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		l.addContainer(field, &container)
	}
}

func (l *linkList) addContainer(field string, container *corev1.Container) {
	if container == nil {
		return
	}
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			l.addInPod(field, KindSecret, source.SecretRef.Name)
		}
		if source.ConfigMapRef != nil {
			l.addInPod(field, KindConfigMap, source.ConfigMapRef.Name)
		}
	}
	for _, variable := range container.Env {
		if source := variable.ValueFrom; source != nil && source.SecretKeyRef != nil {
			l.addInPod(field, KindSecret, source.SecretKeyRef.Name)
		} else if source != nil && source.ConfigMapKeyRef != nil {
			l.addInPod(field, KindConfigMap, source.ConfigMapKeyRef.Name)
		}
	}
}
