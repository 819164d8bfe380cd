package project

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"fission.local/fission/pkg/cli/internal/serverless"
	"fission.local/fission/pkg/server/api"
)

// statedAnnotation holds what a project's own file last said of a function or a route. A value of the file's applies
// when it changes, so what a flag or a command has set in its place lasts until then.
const statedAnnotation = "fission.io/stated-v1"

// basePathVariable tells a Lambda handler's runtime where the project's paths begin.
const basePathVariable = "FISSION_BASE_PATH"

type statedFunction struct {
	// Variables has a digest of each value.
	Variables map[string]string `json:"variables,omitempty"`
	Timeout   int               `json:"timeout,omitempty"`
}

func recordOf[T any](obj api.Object) (record T) {
	_ = json.Unmarshal([]byte(obj.GetAnnotations()[statedAnnotation]), &record) // Without one, nothing was stated.
	return record
}

func setRecord(obj api.Object, record any) {
	text, _ := json.Marshal(record) // It is plain data.
	obj.GetAnnotations()[statedAnnotation] = string(text)
}

func isPart(obj api.Object) bool { return obj.GetAnnotations()[statedAnnotation] != "" }

func digestOf(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }

// applyStated comes before the flags. Others are the project's functions as they are deployed.
func applyStated(fn *api.Function, stated *serverless.Function, basePath string, others []*api.Function) {
	spec, last := &fn.Spec, recordOf[statedFunction](fn)
	if !isPart(fn) && len(spec.Env)+len(spec.EnvFrom) == 0 {
		takeSharedVariables(spec, others)
	}
	given := slices.Clone(spec.Env)
	record := statedFunction{Variables: map[string]string{}, Timeout: stated.Timeout}
	for _, name := range slices.Sorted(maps.Keys(stated.Variables)) {
		record.Variables[name] = digestOf(stated.Variables[name])
		wasGiven := last.Variables[name] == "" && slices.ContainsFunc(given, isNamed(name))
		if record.Variables[name] != last.Variables[name] && !wasGiven || name == serverless.WorkerVariable {
			setVariable(spec, name, stated.Variables[name])
		}
	}
	spec.Env = slices.DeleteFunc(spec.Env, func(variable api.EnvVar) bool {
		return variable.Name == basePathVariable && basePath == "" ||
			record.Variables[variable.Name] == "" && last.Variables[variable.Name] == digestOf(variable.Value)
	})
	if basePath != "" && (stated.Kind == api.Lambda || stated.Kind == api.LambdaV1) {
		setVariable(spec, basePathVariable, basePath)
	}
	if stated.Timeout != last.Timeout {
		spec.FunctionTimeout = stated.Timeout
	}
	setRecord(fn, record)
}

func isNamed(name string) func(api.EnvVar) bool {
	return func(variable api.EnvVar) bool { return variable.Name == name }
}

func setVariable(spec *api.FunctionSpec, name, value string) {
	if at := slices.IndexFunc(spec.Env, isNamed(name)); at >= 0 {
		spec.Env[at] = api.EnvVar{Name: name, Value: value}
	} else {
		spec.Env = append(spec.Env, api.EnvVar{Name: name, Value: value})
	}
}

// takeSharedVariables gives a function that is new to a project what earlier flags have given to all the others.
func takeSharedVariables(spec *api.FunctionSpec, others []*api.Function) {
	if len(others) == 0 {
		return
	}
	spec.Env, spec.EnvFrom = slices.Clone(others[0].Spec.Env), slices.Clone(others[0].Spec.EnvFrom)
	for _, other := range others {
		record := recordOf[statedFunction](other)
		spec.Env = slices.DeleteFunc(spec.Env, func(variable api.EnvVar) bool {
			return !holds(other.Spec.Env, variable) || record.Variables[variable.Name] == digestOf(variable.Value)
		})
		spec.EnvFrom = slices.DeleteFunc(spec.EnvFrom, func(from corev1.EnvFromSource) bool {
			return !holds(other.Spec.EnvFrom, from)
		})
	}
}

func holds[T any](list []T, item T) bool {
	return slices.ContainsFunc(list, func(other T) bool { return equality.Semantic.DeepEqual(item, other) })
}

// IsOwnVariable reports whether deploy has set a variable for the runtime's sake, so that it suits any stage.
func IsOwnVariable(name string) bool {
	return name == basePathVariable || name == serverless.WorkerVariable
}

// CopyStated gives a function what goes with the code of another: its site, and its Worker's settings.
func CopyStated(to, from *api.Function, isNew bool) {
	to.Spec.Site, to.Annotations = from.Spec.Site, maps.Clone(to.Annotations)
	if at := slices.IndexFunc(from.Spec.Env, isNamed(serverless.WorkerVariable)); at >= 0 {
		setVariable(&to.Spec, serverless.WorkerVariable, from.Spec.Env[at].Value)
	}
	if record, recorded := from.Annotations[siteAnnotation]; recorded && to.Annotations != nil {
		to.Annotations[siteAnnotation] = record
	}
	if isNew && isPart(to) { // It gets none of the file's variables until it is deployed from that.
		setRecord(to, statedFunction{Timeout: recordOf[statedFunction](from).Timeout})
	}
}
