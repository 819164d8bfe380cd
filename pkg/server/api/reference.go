package api

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Reference names another object. An empty namespace means that of the referrer.
type Reference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

func (r *Reference) defaultTo(namespace string) {
	if r.Namespace == "" && r.Name != "" {
		r.Namespace = namespace
	}
}

// Key identifies an object.
type Key struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// KeyOf returns the key of obj.
func KeyOf(obj Object) Key { return Key{KindOf(obj), obj.GetNamespace(), obj.GetName()} }

// Key is that of the object which a reference leads to.
func (r Reference) Key(kind Kind) Key { return Key{kind, r.Namespace, r.Name} }

func (k Key) String() string { return k.Kind.Noun() + " " + strconv.Quote(k.Namespace+"/"+k.Name) }

// Unquoted is the form in messages about specs: route default/hello.
func (k Key) Unquoted() string { return k.Kind.Noun() + " " + k.Namespace + "/" + k.Name }

// Path is the form in indexes, the server's log and a rollout's digests: HTTPTrigger/default/hello.
func (k Key) Path() string { return string(k.Kind) + "/" + k.Namespace + "/" + k.Name }

// Reference leaves out the kind.
func (k Key) Reference() Reference { return Reference{k.Namespace, k.Name} }

// FunctionReferenceType says how a FunctionReference chooses its function.
type FunctionReferenceType string

// The types of FunctionReference.
const (
	ReferenceByName    FunctionReferenceType = "name"
	ReferenceByWeights FunctionReferenceType = "function-weights"
	// ReferenceToWorkflow is for routes, timers and queue triggers.
	ReferenceToWorkflow FunctionReferenceType = "workflow"
)

// FunctionReference leads from a trigger to functions, or to a workflow, of the trigger's namespace.
// +kubebuilder:object:generate=true
type FunctionReference struct {
	Type FunctionReferenceType `json:"type,omitempty"`
	Name string                `json:"name,omitempty"`
	// Revision pins one revision of the named function. Zero follows the latest.
	Revision int `json:"revision,omitempty"`
	// FunctionWeights shares requests out, in percent, among targets such as "hello" or "hello@3".
	FunctionWeights map[string]int `json:"functionweights,omitempty"`
	// Workflow stands in place of all the above. Each call then starts a run.
	Workflow string `json:"workflow,omitempty"`
}

// Target is a function, or one revision of it, written "hello" or "hello@3".
type Target struct {
	Function string `json:"function"`
	Revision int    `json:"revision,omitempty"`
}

// ParseTarget reads "hello" or "hello@3".
func ParseTarget(text string) (Target, error) {
	name, number, pinned := strings.Cut(text, "@")
	if !pinned {
		return Target{Function: name}, nil
	}
	revision, err := strconv.Atoi(number)
	if err != nil || revision < 1 {
		return Target{}, fmt.Errorf("%q does not name a revision: write a number from 1 up, as in %q", text, name+"@3")
	}
	return Target{Function: name, Revision: revision}, nil
}

// FunctionOf takes the revision off "hello@3".
func FunctionOf(target string) string {
	name, _, _ := strings.Cut(target, "@")
	return name
}

func (t Target) String() string {
	if t.Revision == 0 {
		return t.Function
	}
	return t.Function + "@" + strconv.Itoa(t.Revision)
}

// WeightedTarget is a Target with its share of the requests.
type WeightedTarget struct {
	Target `json:"target"`
	Weight int `json:"weight"`
}

// Targets lists what a valid reference leads to, in order of name. One to a workflow has its WorkflowTarget.
func (r FunctionReference) Targets() []WeightedTarget {
	if r.Workflow != "" {
		return []WeightedTarget{{WorkflowTarget(r.Workflow), 100}}
	}
	if r.Type != ReferenceByWeights {
		return []WeightedTarget{{Target{r.Name, r.Revision}, 100}}
	}
	var targets []WeightedTarget
	for _, text := range slices.Sorted(maps.Keys(r.FunctionWeights)) {
		if target, err := ParseTarget(text); err == nil {
			targets = append(targets, WeightedTarget{target, r.FunctionWeights[text]})
		}
	}
	return targets
}

// FunctionReferenceOf points to the reference of a trigger. It is nil for other kinds.
func FunctionReferenceOf(obj Object) *FunctionReference {
	switch trigger := obj.(type) {
	case *HTTPTrigger:
		return &trigger.Spec.FunctionReference
	case *TimeTrigger:
		return &trigger.Spec.FunctionReference
	case *KubernetesWatchTrigger:
		return &trigger.Spec.FunctionReference
	case *MessageQueueTrigger:
		return &trigger.Spec.FunctionReference
	}
	return nil
}

func (r *FunctionReference) setDefaults() {
	switch {
	case r.Type != "":
	case r.Workflow != "":
		r.Type = ReferenceToWorkflow
	case len(r.FunctionWeights) > 0:
		r.Type = ReferenceByWeights
	default:
		r.Type = ReferenceByName
	}
}

func (r FunctionReference) validateSingle(path *field.Path) field.ErrorList {
	if r.Type == ReferenceToWorkflow || r.Workflow != "" {
		alone := r.Type == ReferenceToWorkflow && r.Name == "" && r.Revision == 0 && len(r.FunctionWeights) == 0
		return append(validateName(path.Child("workflow"), r.Workflow), check(alone, path, field.OmitValueType{},
			"name either a function or a workflow, as in {workflow: order}")...)
	}
	if r.Type == ReferenceByWeights {
		return check(false, path.Child("type"), r.Type, "only HTTP triggers take weights; name one function")
	}
	return slices.Concat(
		validateChoice(path.Child("type"), r.Type, ReferenceByName, ReferenceByWeights),
		validateName(path.Child("name"), r.Name),
		validateCount(path.Child("revision"), r.Revision),
	)
}

func (r FunctionReference) validate(path *field.Path) (problems field.ErrorList) {
	if r.Type != ReferenceByWeights || r.Workflow != "" {
		return r.validateSingle(path)
	}
	path = path.Child("functionweights")
	total := 0
	for text, weight := range r.FunctionWeights {
		total += weight
		target, err := ParseTarget(text)
		if err != nil {
			problems = append(problems, field.Invalid(path, text, err.Error()))
			continue
		}
		problems = slices.Concat(problems, validateName(path, target.Function), validateCount(path.Key(text), weight))
	}
	return append(problems, check(total == 100, path, total, "weights must total 100, as in {old: 80, new: 20}")...)
}
