package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

// IsSetting reports whether a kind is Secret or ConfigMap. A namespace has others than ours
// of those, so a dump takes only the ones in use.
func IsSetting(kind api.Kind) bool { return kind == api.KindSecret || kind == api.KindConfigMap }

// FunctionSpecOf points into a function or a revision. It is nil for other kinds.
func FunctionSpecOf(obj api.Object) *api.FunctionSpec {
	switch obj := obj.(type) {
	case *api.Function:
		return &obj.Spec
	case *api.FunctionRevision:
		return &obj.Spec.Function
	}
	return nil
}

// ArchivesOf points to the archives of a package or a revision, leaving out empty ones.
func ArchivesOf(obj api.Object) []*api.Archive {
	var spec *api.PackageSpec
	switch obj := obj.(type) {
	case *api.Package:
		spec = &obj.Spec
	case *api.FunctionRevision:
		spec = &obj.Spec.Package
	default:
		return nil
	}
	return slices.DeleteFunc([]*api.Archive{&spec.Source, &spec.Deployment}, (*api.Archive).Empty)
}

// ContentIDs lists, in order, the archives of objects whose content the snapshot has.
func (s *Snapshot) ContentIDs(entries []*Entry) []string {
	var ids []string
	for _, entry := range entries {
		for _, archive := range ArchivesOf(entry.Object) {
			if len(archive.Literal) == 0 && s.Has(*archive) {
				ids = append(ids, archive.SHA256())
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Has reports whether an archive's content is at hand.
func (s *Snapshot) Has(archive api.Archive) bool {
	return len(archive.Literal) > 0 || s.Archives[archive.SHA256()].Open != nil
}

// LacksContent reports whether any archive is only a URL.
func (s *Snapshot) LacksContent() bool {
	return slices.ContainsFunc(s.Entries, func(entry *Entry) bool {
		return slices.ContainsFunc(ArchivesOf(entry.Object), func(archive *api.Archive) bool { return !s.Has(*archive) })
	})
}

// Needs lists the objects that obj names. It does not work without them.
func Needs(obj api.Object) []ID {
	n := needs{namespace: obj.GetNamespace()}
	if spec := FunctionSpecOf(obj); spec != nil {
		n.function(spec, api.KindOf(obj) == api.KindFunction)
	}
	if reference := api.FunctionReferenceOf(obj); reference != nil {
		for _, target := range reference.Targets() {
			n.add(api.KindFunction, target.Function)
			if target.Revision != 0 {
				n.add(api.KindFunctionRevision, target.RevisionName())
			}
		}
	}
	switch obj := obj.(type) {
	case *api.Environment:
		n.add(api.KindSecret, obj.Spec.ImagePullSecret)
		n.pod(obj.Spec.Runtime.PodSpec)
		n.pod(obj.Spec.Builder.PodSpec)
		n.container(obj.Spec.Runtime.Container)
		n.container(obj.Spec.Builder.Container)
	case *api.Package:
		n.refer(api.KindEnvironment, obj.Spec.Environment)
	case *api.MessageQueueTrigger:
		n.add(api.KindSecret, obj.Spec.Secret)
	case *api.CanaryConfig:
		n.add(api.KindHTTPTrigger, obj.Spec.Trigger)
	}
	return n.ids
}

type needs struct {
	namespace string
	ids       []ID
}

func (n *needs) add(kind api.Kind, name string) {
	n.refer(kind, api.Reference{Namespace: n.namespace, Name: name})
}

func (n *needs) refer(kind api.Kind, reference api.Reference) {
	if id := Referred(kind, reference); id.Name != "" && !slices.Contains(n.ids, id) {
		n.ids = append(n.ids, id)
	}
}

func (n *needs) function(spec *api.FunctionSpec, withPackage bool) {
	n.refer(api.KindEnvironment, spec.Environment)
	if withPackage {
		n.refer(api.KindPackage, spec.Package.PackageRef.Reference)
	}
	for _, secret := range spec.Secrets {
		n.add(api.KindSecret, secret.Name)
	}
	for _, configMap := range spec.ConfigMaps {
		n.add(api.KindConfigMap, configMap.Name)
	}
	n.pod(spec.PodSpec)
}

func (n *needs) pod(pod *corev1.PodSpec) {
	if pod == nil {
		return
	}
	for _, secret := range pod.ImagePullSecrets {
		n.add(api.KindSecret, secret.Name)
	}
	for _, volume := range pod.Volumes {
		if volume.Secret != nil {
			n.add(api.KindSecret, volume.Secret.SecretName)
		}
		if volume.ConfigMap != nil {
			n.add(api.KindConfigMap, volume.ConfigMap.Name)
		}
	}
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		n.container(&container)
	}
}

func (n *needs) container(container *corev1.Container) {
	if container == nil {
		return
	}
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			n.add(api.KindSecret, source.SecretRef.Name)
		}
		if source.ConfigMapRef != nil {
			n.add(api.KindConfigMap, source.ConfigMapRef.Name)
		}
	}
	for _, variable := range container.Env {
		if source := variable.ValueFrom; source != nil && source.SecretKeyRef != nil {
			n.add(api.KindSecret, source.SecretKeyRef.Name)
		} else if source != nil && source.ConfigMapKeyRef != nil {
			n.add(api.KindConfigMap, source.ConfigMapKeyRef.Name)
		}
	}
}
