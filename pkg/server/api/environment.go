package api

import (
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Environment says what runs functions of one language, and what builds them.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Runtime,type=string,JSONPath=`.spec.runtime.builtin`
// +kubebuilder:printcolumn:name=Image,type=string,JSONPath=`.spec.runtime.image`
// +kubebuilder:printcolumn:name=Poolsize,type=integer,JSONPath=`.spec.poolsize`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Environment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              EnvironmentSpec `json:"spec"`
	Status            Status          `json:"status,omitzero"`
}

// EnvironmentSpec is what a user states about an Environment.
// +kubebuilder:object:generate=true
type EnvironmentSpec struct {
	// Version chooses a foreign image's load call: 1, or 2 and up. Poolsize counts from 3.
	Version int     `json:"version"`
	Runtime Runtime `json:"runtime"`
	Builder Builder `json:"builder,omitzero"`
	// Poolsize is how many generic instances wait for a function.
	Poolsize int `json:"poolsize,omitempty"`
	// PoolGrows lets the pool hold more, up to what a recent burst has needed and while memory allows.
	// The command line sets it unless it is given a --poolsize.
	PoolGrows bool                        `json:"poolGrows,omitempty"`
	Resources corev1.ResourceRequirements `json:"resources,omitzero"`
	// AllowedFunctionsPerContainer is "single" (the default) or "infinite".
	AllowedFunctionsPerContainer FunctionsPerContainer `json:"allowedFunctionsPerContainer,omitempty"`
	// TerminationGracePeriod bounds draining, in seconds. A function's timeout raises it.
	TerminationGracePeriod int64 `json:"terminationGracePeriod,omitempty"`
	// KeepArchive hands the runtime a zip file as it is.
	KeepArchive     bool   `json:"keeparchive,omitempty"`
	ImagePullSecret string `json:"imagepullsecret,omitempty"`
	// AllowAccessToExternalNetwork concerns Istio, which is not supported.
	AllowAccessToExternalNetwork bool `json:"allowAccessToExternalNetwork,omitempty"`
}

// Runtime is the part of an environment that serves requests: a built-in runtime, an
// image that speaks Fission's environment protocol, or a built-in runtime on that image.
// +kubebuilder:object:generate=true
type Runtime struct {
	// Builtin is "node", "python", "go", "binary", "java", "rust", "ruby" or "php".
	Builtin Builtin `json:"builtin,omitempty"`
	Image   string  `json:"image,omitempty"`
	// Container is merged into the runtime's container.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Container *corev1.Container `json:"container,omitempty"`
	// PodSpec is merged into the pod.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodSpec *corev1.PodSpec `json:"podspec,omitempty"`
}

// Builder is the part of an environment that turns source into a deployment archive.
// A built-in runtime has a builder of its own, which needs no image.
// +kubebuilder:object:generate=true
type Builder struct {
	Image string `json:"image,omitempty"`
	// Command builds packages that have no buildcmd.
	Command string `json:"command,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Container *corev1.Container `json:"container,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodSpec *corev1.PodSpec `json:"podspec,omitempty"`
}

// Builtin names a runtime that is part of this program.
type Builtin string

// The built-in runtimes.
const (
	Node   Builtin = "node"
	Python Builtin = "python"
	Go     Builtin = "go"
	Binary Builtin = "binary"
	Java   Builtin = "java"
	Rust   Builtin = "rust"
	Ruby   Builtin = "ruby"
	PHP    Builtin = "php"
)

// builtins repeats the list in internal/runtimes, which this package may not import. A test there compares them.
var builtins = []Builtin{Node, Python, Go, Binary, Java, Rust, Ruby, PHP}

// standIns serve the same functions as Fission's images of their names. The other runtimes only run servers.
var standIns = []Builtin{Node, Python, Go, Binary}

var wellKnownImage = regexp.MustCompile(
	`^(?:(?:ghcr|docker|index\.docker)\.io/)?fission/(\w+)(?:-fastapi)?-(?:env|builder)(?:-[\w.]+)?(?:[:@].*)?$`)

// BuiltinFor returns the built-in runtime that stands in for one of Fission's
// well-known images, and "" for any other image.
func BuiltinFor(image string) Builtin {
	if match := wellKnownImage.FindStringSubmatch(image); match != nil && slices.Contains(standIns, Builtin(match[1])) {
		return Builtin(match[1])
	}
	return ""
}

// FunctionsPerContainer says whether functions share a pod.
type FunctionsPerContainer string

// The values of FunctionsPerContainer.
const (
	SingleFunction    FunctionsPerContainer = "single"
	InfiniteFunctions FunctionsPerContainer = "infinite"
)

// DefaultPoolsize is the pool of environments below version 3, and of new ones.
const DefaultPoolsize = 3

// GenericInstances is how many generic instances the environment's pool holds at rest.
func (s *EnvironmentSpec) GenericInstances() int {
	if s.Version < 3 {
		return DefaultPoolsize
	}
	return s.Poolsize
}

func (e *Environment) status() *Status { return &e.Status }

func (e *Environment) setDefaults() {
	if e.Spec.Version == 0 {
		e.Spec.Version = 3
	}
}

func (e *Environment) validate(path *field.Path) field.ErrorList {
	spec := &e.Spec
	problems := slices.Concat(
		check(spec.Version >= 1 && spec.Version <= 3, path.Child("version"), spec.Version, "must be 1, 2 or 3"),
		validateChoice(path.Child("runtime", "builtin"), spec.Runtime.Builtin, builtins...),
		validateChoice(path.Child("allowedFunctionsPerContainer"), spec.AllowedFunctionsPerContainer, SingleFunction,
			InfiniteFunctions),
		validateCount(path.Child("poolsize"), spec.Poolsize),
		validateCount(path.Child("terminationGracePeriod"), spec.TerminationGracePeriod),
		validateResources(path.Child("resources"), spec.Resources),
		check(spec.Version > 1 || spec.Runtime.Builtin != "" || spec.AllowedFunctionsPerContainer != InfiniteFunctions,
			path.Child("version"), spec.Version, "an image takes many functions only through the load call of version 2 or 3"),
	)
	if spec.Runtime.Builtin == "" && spec.Runtime.Image == "" {
		problems = append(problems, field.Required(path.Child("runtime"), "name a built-in runtime or an image"))
	}
	return problems
}
