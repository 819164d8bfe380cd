package api

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// workflowPrefix makes a workflow's name a target, as in "workflow:order". No function has such a name, so routes,
// stored calls and the router carry it wherever they carry a function's.
const workflowPrefix = "workflow:"

// WorkflowTarget is the target whose every call starts a run.
func WorkflowTarget(workflow string) Target { return Target{Function: workflowPrefix + workflow} }

// TargetKey is the function or the workflow that a target such as "hello@3" or "workflow:order" leads to.
func TargetKey(namespace, target string) Key {
	if workflow, found := strings.CutPrefix(target, workflowPrefix); found {
		return Key{KindWorkflow, namespace, workflow}
	}
	return Key{KindFunction, namespace, FunctionOf(target)}
}

// Body is the input of the run that a tick starts. A call of a function has none.
func (t *TimeTrigger) Body(tick time.Time) []byte {
	if t.Spec.FunctionReference.Workflow == "" {
		return nil
	}
	input, _ := json.Marshal(map[string]string{"timer": t.Name, "time": tick.UTC().Format(time.RFC3339)})
	return input
}

// checkUnused refuses a trigger's field that is set, and means nothing to a run.
func (r FunctionReference) checkUnused(set bool, path *field.Path, why string) field.ErrorList {
	return check(r.Workflow == "" || !set, path, field.OmitValueType{}, "does not go with a workflow: "+why)
}

func (s *HTTPTriggerSpec) validateForWorkflow(path *field.Path) field.ErrorList {
	const onlyBody = "a run gets only the request's body"
	r := s.FunctionReference
	return slices.Concat(
		r.checkUnused(strings.Contains(s.RelativeURL, "{"), path.Child("relativeurl"), onlyBody+", and no parameter"),
		r.checkUnused(s.KeepPrefix, path.Child("keepPrefix"), onlyBody),
		r.checkUnused(s.InvocationMode == InvokeSync, path.Child("invocationMode"), "the answer does not wait for the run"),
		r.checkUnused(s.Access.Inherit, path.Child("access", "inherit"), "give the route checks of its own"))
}

func (s *MessageQueueTriggerSpec) validateForWorkflow(path *field.Path) field.ErrorList {
	r := s.FunctionReference
	return slices.Concat(
		r.checkUnused(s.ResponseTopic != "", path.Child("respTopic"), "have the run's last step publish its result"),
		r.checkUnused(s.ContentType != "", path.Child("contentType"), "a run's input is always JSON"))
}
