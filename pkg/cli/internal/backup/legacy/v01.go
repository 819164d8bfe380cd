package legacy

import (
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Metadata names an object of v0.1. A function's UID names one version of its code.
type Metadata struct {
	Name string `json:"name"`
	UID  string `json:"uid,omitempty"`
}

// v01Object has the fields of all the kinds of v0.1.
type v01Object struct {
	Metadata, Environment, Function Metadata

	Code []byte
	// Newest is what our upgrade dump adds to the version that the server calls current.
	Newest bool

	RunContainerImageURL                             string
	URLPattern, Method                               string
	MessageQueueType, Topic, RespTopic               string
	Cron                                             string
	Namespace, ObjType, LabelSelector, FieldSelector string

	kind api.Kind
	raw  json.RawMessage
}

type v01 struct {
	names   *renames
	entries []*snapshot.Entry
	// revisions numbers the versions of functions, by their old names.
	revisions map[Metadata]int
}

func convertV01(d *Document) []*snapshot.Entry {
	c := &v01{names: rename(d), revisions: map[Metadata]int{}}
	var functions, others []*v01Object
	for _, kind := range api.Kinds() {
		for _, raw := range d.Objects[kind] {
			obj := &v01Object{kind: kind, raw: raw}
			switch err := json.Unmarshal(raw, obj); {
			case err != nil:
				c.leaveOut(obj, "it cannot be read: "+strings.TrimPrefix(err.Error(), "json: "))
			case kind == api.KindFunction && len(obj.Code) == 0:
				c.leaveOut(obj, "it has no code")
			case kind == api.KindFunction:
				functions = append(functions, obj)
			default:
				others = append(others, obj)
			}
		}
	}
	c.functions(functions, others)
	for _, obj := range others {
		c.other(obj)
	}
	return c.entries
}

func (c *v01) leaveOut(old *v01Object, why string) {
	entry := &snapshot.Entry{ID: snapshot.ID{Kind: old.kind, Namespace: metav1.NamespaceDefault, Name: old.Metadata.Name}}
	entry.LeaveOut(old.raw, "%s", why)
	c.entries = append(c.entries, entry)
}

func (c *v01) newName(kind api.Kind, old Metadata) string { return c.names.to[name{kind, old.Name}] }

func (c *v01) add(obj api.Object, name string) *snapshot.Entry {
	obj.SetName(name)
	entry := snapshot.NewEntry(obj)
	c.entries = append(c.entries, entry)
	return entry
}

// addAs adds the object that an old one becomes.
func (c *v01) addAs(obj api.Object, old *v01Object) *snapshot.Entry {
	entry := c.add(obj, c.newName(old.kind, old.Metadata))
	if entry.Name != old.Metadata.Name {
		entry.Note("renamed from %q", old.Metadata.Name)
	}
	return entry
}

func (c *v01) other(old *v01Object) {
	function := api.FunctionReference{Name: c.newName(api.KindFunction, old.Function), Revision: c.revisions[old.Function]}
	var entry *snapshot.Entry
	switch old.kind {
	case api.KindEnvironment:
		c.addAs(
			&api.Environment{Spec: api.EnvironmentSpec{Version: 1, Runtime: api.Runtime{Image: old.RunContainerImageURL}}}, old)
		return
	case api.KindHTTPTrigger:
		entry = c.addAs(&api.HTTPTrigger{
			Spec: api.HTTPTriggerSpec{FunctionReference: function, RelativeURL: old.URLPattern, Method: old.Method},
		}, old)
	case api.KindMessageQueueTrigger:
		entry = c.addAs(&api.MessageQueueTrigger{Spec: api.MessageQueueTriggerSpec{
			FunctionReference: function, MessageQueueType: old.MessageQueueType, Topic: old.Topic, ResponseTopic: old.RespTopic,
		}}, old)
	case api.KindTimeTrigger:
		entry = c.addAs(&api.TimeTrigger{Spec: api.TimeTriggerSpec{FunctionReference: function, Cron: old.Cron}}, old)
	case api.KindKubernetesWatchTrigger:
		entry = c.watch(old, function)
	default:
		c.leaveOut(old, "v0.1 had no such kind")
		return
	}
	if function.Revision != 0 {
		entry.Note("its pinned version is now revision %d", function.Revision)
	} else if old.Function.UID != "" {
		entry.Note("its pinned version %q is not in the dump, so it follows the newest", old.Function.UID)
	}
}

func (c *v01) watch(old *v01Object, function api.FunctionReference) *snapshot.Entry {
	trigger := &api.KubernetesWatchTrigger{
		Spec: api.KubernetesWatchTriggerSpec{FunctionReference: function, Namespace: old.Namespace, Type: old.ObjType},
	}
	entry := c.addAs(trigger, old)
	if selector, err := labels.ConvertSelectorToLabelsMap(strings.ReplaceAll(old.LabelSelector, "==", "=")); err != nil {
		entry.Original = old.raw
		entry.Note("dropped the label selector %q, as only key=value can be kept: it now sees more objects",
			old.LabelSelector)
	} else if len(selector) > 0 {
		trigger.Spec.LabelSelector = selector
	}
	if old.FieldSelector != "" {
		entry.Original = old.raw
		entry.Note("dropped the field selector %q: it now sees more objects", old.FieldSelector)
	}
	return entry
}
