package api

import (
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Object is anything that an installation stores: a pointer to one of the
// fission.io/v1 kinds, to a corev1.Secret or to a corev1.ConfigMap.
type Object interface {
	metav1.Object
	runtime.Object
}

// Kind names a type of Object as its "kind" field does.
type Kind string

// The kinds of an installation.
const (
	KindSecret                 Kind = "Secret"
	KindConfigMap              Kind = "ConfigMap"
	KindEnvironment            Kind = "Environment"
	KindPackage                Kind = "Package"
	KindFunctionRevision       Kind = "FunctionRevision"
	KindFunction               Kind = "Function"
	KindWorkflow               Kind = "Workflow"
	KindHTTPTrigger            Kind = "HTTPTrigger"
	KindTimeTrigger            Kind = "TimeTrigger"
	KindKubernetesWatchTrigger Kind = "KubernetesWatchTrigger"
	KindMessageQueueTrigger    Kind = "MessageQueueTrigger"
	KindCanaryConfig           Kind = "CanaryConfig"
)

type kindFacts struct {
	kind   Kind
	goType reflect.Type
	group  string
	plural string
	path   string
	noun   string
}

const group = "fission.io"

var kinds = []kindFacts{
	{KindSecret, reflect.TypeFor[corev1.Secret](), "", "secrets", "/v2/secrets", "secret"},
	{KindConfigMap, reflect.TypeFor[corev1.ConfigMap](), "", "configmaps", "/v2/configmaps", "configmap"},
	{KindEnvironment, reflect.TypeFor[Environment](), group, "environments", "/v2/environments", "environment"},
	{KindPackage, reflect.TypeFor[Package](), group, "packages", "/v2/packages", "package"},
	{KindFunctionRevision, reflect.TypeFor[FunctionRevision](), group, "functionrevisions", "/v2/revisions", "revision"},
	{KindFunction, reflect.TypeFor[Function](), group, "functions", "/v2/functions", "function"},
	{KindWorkflow, reflect.TypeFor[Workflow](), group, "workflows", "/v2/workflows", "workflow"},
	{KindHTTPTrigger, reflect.TypeFor[HTTPTrigger](), group, "httptriggers", "/v2/triggers/http", "route"},
	{KindTimeTrigger, reflect.TypeFor[TimeTrigger](), group, "timetriggers", "/v2/triggers/time", "time trigger"},
	{KindKubernetesWatchTrigger, reflect.TypeFor[KubernetesWatchTrigger](), group,
		"kuberneteswatchtriggers", "/v2/watches", "watch trigger"},
	{KindMessageQueueTrigger, reflect.TypeFor[MessageQueueTrigger](), group, "messagequeuetriggers",
		"/v2/triggers/messagequeue", "message queue trigger"},
	{KindCanaryConfig, reflect.TypeFor[CanaryConfig](), group, "canaryconfigs", "/v2/canaryconfigs", "canary config"},
}

// Kinds lists every kind, each after those that it depends on.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, facts := range kinds {
		all[i] = facts.kind
	}
	return all
}

// KindOf returns the kind of obj, which may be a nil pointer.
func KindOf(obj Object) Kind {
	goType := reflect.TypeOf(obj).Elem()
	for i := range kinds {
		if kinds[i].goType == goType {
			return kinds[i].kind
		}
	}
	panic(fmt.Sprintf("api: %T is not a stored kind", obj))
}

func (k Kind) facts() *kindFacts {
	for i := range kinds {
		if kinds[i].kind == k {
			return &kinds[i]
		}
	}
	panic(fmt.Sprintf("api: unknown kind %q", string(k)))
}

// New returns an empty object of this kind.
func (k Kind) New() Object {
	return reflect.New(k.facts().goType).Interface().(Object)
}

// Resource is the kind's name in the Kubernetes API.
func (k Kind) Resource() schema.GroupVersionResource {
	facts := k.facts()
	return schema.GroupVersionResource{Group: facts.group, Version: "v1", Resource: facts.plural}
}

// GroupVersionKind is what the kind's objects carry as apiVersion and kind.
func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return k.Resource().GroupVersion().WithKind(string(k))
}

// Path is the kind's collection in the controller's REST API.
func (k Kind) Path() string { return k.facts().path }

// Noun is what messages call an object of this kind.
func (k Kind) Noun() string { return k.facts().noun }
