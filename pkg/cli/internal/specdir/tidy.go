package specdir

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
)

// addObject brings an object, as any release of Fission writes it, to the one form in which
// a cluster stores it. Only then can the two be compared.
func (r *reader) addObject(source Source, root *yaml.Node, obj api.Object) {
	document := &Document{Source: source, Object: obj, Roaming: obj.GetNamespace() == "" || r.options.ForceNamespace}
	meta := obj.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	*meta = metav1.ObjectMeta{
		Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels, Annotations: meta.Annotations,
	}
	delete(meta.Annotations, api.OwnerAnnotation) // The server would delete such an object although the specs state it.
	switch obj := obj.(type) {
	case *api.Environment:
		tidyEnvironment(&obj.Spec)
	case *api.Package:
		tidyPackage(obj, lookup(root, "status", "buildstatus"))
	case *api.Function:
		tidyFunction(&obj.Spec)
		r.Stage.PlaceTool(obj.Spec.Tool)
	case *api.MessageQueueTrigger:
		dropKEDADefaults(&obj.Spec)
	case *api.HTTPTrigger:
		if config := lookup(root, "spec", "routeConfig"); config != nil && isEmpty(config) {
			obj.Spec.RouteConfig = nil // Its defaults would ask for an Ingress.
		}
		r.Stage.PlaceRoute(&obj.Spec)
	case *api.TimeTrigger:
		if lookup(root, "metadata", "creationTimestamp") != nil {
			r.upgradeCron(source, &obj.Spec)
		}
	}
	if reference := api.FunctionReferenceOf(obj); reference != nil {
		lower(&reference.Type)
	}
	if document.Roaming {
		meta.Namespace = r.Namespace
		for _, reference := range placedReferences(obj) {
			reference.Namespace = ""
		}
	}
	r.Stage.Mark(obj)
	api.Default(obj)
	r.Documents = append(r.Documents, document)
}

// placedReferences points to the references that carry a namespace of their own.
func placedReferences(obj api.Object) (references []*api.Reference) {
	switch obj := obj.(type) {
	case *api.Package:
		references = append(references, &obj.Spec.Environment)
	case *api.Function:
		references = append(references, &obj.Spec.Environment, &obj.Spec.Package.PackageRef.Reference)
		for _, list := range [][]api.Reference{obj.Spec.Secrets, obj.Spec.ConfigMaps} {
			for i := range list {
				references = append(references, &list[i])
			}
		}
	}
	return references
}

func lower[S ~string](text *S) { *text = S(strings.ToLower(string(*text))) }

func tidyEnvironment(spec *api.EnvironmentSpec) {
	lower(&spec.Runtime.Builtin)
	lower(&spec.AllowedFunctionsPerContainer)
	dropPlaceholders(&spec.Runtime.Container, &spec.Runtime.PodSpec)
	dropPlaceholders(&spec.Builder.Container, &spec.Builder.PodSpec)
}

// dropPlaceholders removes the containers that Fission writes with a name and nothing else.
func dropPlaceholders(container **corev1.Container, pod **corev1.PodSpec) {
	placeholder := func(c corev1.Container) bool { return reflect.DeepEqual(c, corev1.Container{Name: c.Name}) }
	if *container != nil && placeholder(**container) {
		*container = nil
	}
	if *pod == nil {
		return
	}
	rest := **pod
	rest.Containers = nil
	if reflect.ValueOf(rest).IsZero() && len(slices.DeleteFunc(slices.Clone((*pod).Containers), placeholder)) == 0 {
		*pod = nil
	}
}

// tidyPackage leaves the status as a request: pending if the source is to be built.
func tidyPackage(pkg *api.Package, stated *yaml.Node) {
	for _, archive := range archivesOf(pkg) {
		lower(&archive.Type)
		lower(&archive.Checksum.Type)
		if reflect.DeepEqual(archive.OCI, &api.OCIArchive{}) {
			archive.OCI = nil
		}
		if archive.Empty() {
			*archive.Archive = api.Archive{}
		}
	}
	if stated != nil && strings.EqualFold(stated.Value, string(api.BuildPending)) && !pkg.Spec.Source.Empty() {
		pkg.Status.BuildStatus = api.BuildPending
	}
}

func tidyFunction(spec *api.FunctionSpec) {
	lower(&spec.InvokeStrategy.StrategyType)
	lower(&spec.InvokeStrategy.ExecutionStrategy.ExecutorType)
	if spec.Streaming != nil {
		lower(&spec.Streaming.Protocol)
	}
	spec.Package.PackageRef.ResourceVersion = ""
	unnamed := func(reference api.Reference) bool { return reference.Name == "" }
	spec.Secrets = slices.DeleteFunc(spec.Secrets, unnamed)
	spec.ConfigMaps = slices.DeleteFunc(spec.ConfigMaps, unnamed)
}

// dropKEDADefaults removes what Fission writes into every queue trigger, whether it is KEDA's or not.
func dropKEDADefaults(spec *api.MessageQueueTriggerSpec) {
	for field, standard := range map[**int32]int32{
		&spec.PollingInterval: 30, &spec.CooldownPeriod: 300, &spec.MinReplicaCount: 0, &spec.MaxReplicaCount: 100,
	} {
		if *field != nil && **field == standard {
			*field = nil
		}
	}
}

// upgradeCron is for generated files. Fission checked the line as it wrote it, so five fields
// that are invalid today are from a release up to v1.17, in which they began with the second.
func (r *reader) upgradeCron(source Source, spec *api.TimeTriggerSpec) {
	if _, err := spec.Schedule(time.Time{}); err == nil || len(strings.Fields(spec.Cron)) != 5 {
		return
	}
	upgraded := *spec
	upgraded.Cron += " *"
	if _, err := upgraded.Schedule(time.Time{}); err == nil {
		r.Warnings = append(r.Warnings, source.Problem("spec.cron",
			"%q is read as up to Fission v1.17, with the second first; write %q to say so", spec.Cron, upgraded.Cron))
		*spec = upgraded
	}
}
