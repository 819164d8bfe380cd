package api

import (
	"cmp"
	"path/filepath"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// OwnerAnnotation marks a package, a route or a Secret as made for the function that it names.
// Such a route or Secret goes when the function does; such a package, once no function uses it.
const OwnerAnnotation = "fission.io/made-for"

// Function is an entrypoint in a package, with the settings that it runs under.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=fn
// +kubebuilder:printcolumn:name=Environment,type=string,JSONPath=`.spec.environment.name`
// +kubebuilder:printcolumn:name=Executor,type=string,JSONPath=`.spec.InvokeStrategy.ExecutionStrategy.ExecutorType`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Function struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              FunctionSpec `json:"spec"`
	Status            Status       `json:"status,omitzero"`
}

// FunctionSpec is what a user states about a Function.
// +kubebuilder:object:generate=true
type FunctionSpec struct {
	Environment Reference       `json:"environment"`
	Package     FunctionPackage `json:"package"`
	// Kind says how a built-in runtime calls the code: "function", "app", "lambda" or "lambda-v1".
	Kind FunctionKind `json:"kind,omitempty"`
	// Command is a shell command, run in the code's folder by a built-in runtime, that starts a server on $PORT.
	Command string `json:"command,omitempty"`
	// Site, if present, has the routers serve the code as files, with no instance.
	Site *Site `json:"site,omitempty"`
	// Writes says what becomes of files that the function writes in its folder. Empty means "discard".
	Writes Writes `json:"writes,omitempty"`
	// Data sizes the volume of a function that keeps its writes.
	Data DataVolume `json:"data,omitzero"`
	// State, if present, gives the function a keyspace.
	State *KeyedState `json:"state,omitempty"`
	// Release is a shell command that runs once for each release, before that serves.
	Release string `json:"release,omitempty"`
	// Workers are shell commands that are kept running beside the function, by name.
	Workers    map[string]string `json:"workers,omitempty"`
	Secrets    []Reference       `json:"secrets,omitempty"`
	ConfigMaps []Reference       `json:"configmaps,omitempty"`
	// Env holds environment variables for this function alone.
	Env []EnvVar `json:"env,omitempty"`
	// EnvFrom makes a variable of each key of these Secrets and ConfigMaps. Env wins over them.
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// BuildEnv is for the build of the function's package alone. A change to it builds that again.
	BuildEnv []EnvVar `json:"buildEnv,omitempty"`
	// EnvFileVersion tells the values of one "deploy --env-file" from those of the next, so that they make a revision.
	// It is random, and says nothing about them.
	EnvFileVersion string `json:"envFileVersion,omitempty"`
	// Resources overrides the environment's, for newdeploy and container functions.
	Resources      corev1.ResourceRequirements `json:"resources,omitzero"`
	InvokeStrategy InvokeStrategy              `json:"InvokeStrategy"`
	// FunctionTimeout limits a request, in seconds. Zero means 60.
	FunctionTimeout int `json:"functionTimeout,omitempty"`
	// Streaming, if present, limits an answer that has begun, in place of FunctionTimeout.
	Streaming *Streaming `json:"streaming,omitempty"`
	// Tool offers the function as an MCP tool.
	Tool *Tool `json:"tool,omitempty"`
	// IdleTimeout is how many seconds an unused instance stays. Unset means 120.
	IdleTimeout *int `json:"idletimeout,omitempty"`
	// Concurrency is the most instances that poolmgr starts. Zero means 500.
	Concurrency int `json:"concurrency,omitempty"`
	// RequestsPerPod is how many requests an instance takes at once. Zero leaves it to the runtime.
	RequestsPerPod int `json:"requestsPerPod,omitempty"`
	// OnceOnly ends each instance after one request.
	OnceOnly bool `json:"onceOnly,omitempty"`
	// RetainPods is how many instances poolmgr keeps although they are idle.
	RetainPods int `json:"retainPods,omitempty"`
	// Async says how asynchronous calls are retried, and where their results go.
	Async AsyncPolicy `json:"async,omitzero"`
	// Check is a path at which a new version must answer a GET with 2xx before it gets requests.
	Check string `json:"check,omitempty"`
	// Debug is set by "fission dev --debug", for as long as that runs.
	Debug Debug `json:"debug,omitzero"`
	// PodSpec is the pod of a container function.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	PodSpec *corev1.PodSpec `json:"podspec,omitempty"`
}

// Debug lets a debugger attach to an embedded function, which then has one instance and no time limits to speak of.
type Debug struct {
	// Port is on 127.0.0.1.
	Port int `json:"port"`
	// Source is the folder that the function's archive was made of.
	Source string `json:"source"`
}

const debugTimeout = 24 * time.Hour

// FunctionPackage locates a function's code.
type FunctionPackage struct {
	PackageRef PackageRef `json:"packageref"`
	// FunctionName is the entrypoint, in the runtime's own notation.
	FunctionName string `json:"functionName,omitempty"`
}

// PackageRef names a package.
type PackageRef struct {
	Reference `json:",inline"`
	// ResourceVersion is kept for Fission's files. A function always follows its package.
	ResourceVersion string `json:"resourceversion,omitempty"`
}

// InvokeStrategy says how a function gets its instances.
// +kubebuilder:object:generate=true
type InvokeStrategy struct {
	ExecutionStrategy ExecutionStrategy `json:"ExecutionStrategy"`
	// StrategyType is "execution".
	StrategyType string `json:"StrategyType,omitempty"`
}

// ExecutionStrategy chooses an executor type. The scales apply to newdeploy and container.
// +kubebuilder:object:generate=true
type ExecutionStrategy struct {
	ExecutorType ExecutorType `json:"ExecutorType,omitempty"`
	MinScale     int          `json:"MinScale,omitempty"`
	MaxScale     int          `json:"MaxScale,omitempty"`
	// TargetCPUPercent hands scaling to a HorizontalPodAutoscaler, as Metrics does.
	TargetCPUPercent int `json:"TargetCPUPercent,omitempty"`
	// SpecializationTimeout limits an instance's start, in seconds. Less than 120 means 120.
	SpecializationTimeout int `json:"SpecializationTimeout,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Metrics []autoscalingv2.MetricSpec `json:"hpaMetrics,omitempty"`
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"hpaBehavior,omitempty"`
}

// ExecutorType is a way of turning a function into instances.
type ExecutorType string

// The executor types.
const (
	// PoolManager loads the function into generic instances from its environment's pool.
	PoolManager ExecutorType = "poolmgr"
	// NewDeploy keeps replicas that belong to the function alone.
	NewDeploy ExecutorType = "newdeploy"
	// Container keeps replicas of the user's own image.
	Container ExecutorType = "container"
)

// Executor is the function's executor type.
func (s *FunctionSpec) Executor() ExecutorType {
	return cmp.Or(s.InvokeStrategy.ExecutionStrategy.ExecutorType, PoolManager)
}

// Timeout is the limit on one request.
func (s *FunctionSpec) Timeout() time.Duration {
	if s.Debug.Port != 0 {
		return debugTimeout
	}
	return seconds(cmp.Or(s.FunctionTimeout, 60))
}

// StartTimeout is the limit on starting one instance.
func (s *FunctionSpec) StartTimeout() time.Duration {
	return seconds(max(s.InvokeStrategy.ExecutionStrategy.SpecializationTimeout, 120))
}

// IdleAfter is how long an unused instance stays.
func (s *FunctionSpec) IdleAfter() time.Duration {
	switch {
	case s.Debug.Port != 0:
		return debugTimeout
	case s.IdleTimeout != nil:
		return seconds(*s.IdleTimeout)
	case s.Executor() == Container:
		return time.Minute
	}
	return 2 * time.Minute
}

// MaxInstances is the most instances that the function has at a time.
func (s *FunctionSpec) MaxInstances() int {
	if s.Debug.Port != 0 {
		return 1
	}
	if s.Executor() == PoolManager {
		return cmp.Or(s.Concurrency, 500)
	}
	return s.InvokeStrategy.ExecutionStrategy.MaxScale
}

// seconds caps at a century, since a larger count would overflow into the past.
func seconds(count int) time.Duration {
	return time.Duration(min(int64(count), 100*365*24*3600)) * time.Second
}

func (f *Function) status() *Status { return &f.Status }

func (f *Function) setDefaults() {
	f.migrateAccess()
	f.Spec.setDefaults(f.Namespace)
}

func (f *Function) validate(path *field.Path) field.ErrorList {
	return append(f.Spec.validate(path, f.Namespace), f.validateDefaultToolName(path.Child("tool", "toolName"))...)
}

func (s *FunctionSpec) setDefaults(namespace string) {
	s.Environment.defaultTo(namespace)
	s.Tool.setDefaults()
	s.Package.PackageRef.defaultTo(namespace)
	for i := range s.Secrets {
		s.Secrets[i].defaultTo(namespace)
	}
	for i := range s.ConfigMaps {
		s.ConfigMaps[i].defaultTo(namespace)
	}
	s.InvokeStrategy.StrategyType = cmp.Or(s.InvokeStrategy.StrategyType, "execution")
	strategy := &s.InvokeStrategy.ExecutionStrategy
	strategy.ExecutorType = s.Executor()
	if strategy.ExecutorType != PoolManager && strategy.MaxScale == 0 {
		strategy.MaxScale = max(strategy.MinScale, 1)
	}
}

func (s *FunctionSpec) validate(path *field.Path, namespace string) field.ErrorList {
	problems := slices.Concat(
		validateOwnReferences(path.Child("secrets"), s.Secrets, namespace),
		validateOwnReferences(path.Child("configmaps"), s.ConfigMaps, namespace),
		validateResources(path.Child("resources"), s.Resources),
		validateCount(path.Child("functionTimeout"), s.FunctionTimeout),
		validateCount(path.Child("concurrency"), s.Concurrency),
		validateCount(path.Child("requestsPerPod"), s.RequestsPerPod),
		validateCount(path.Child("retainPods"), s.RetainPods),
		validateChoice(path.Child("InvokeStrategy", "StrategyType"), s.InvokeStrategy.StrategyType, "execution"),
		s.validateScaling(path),
		s.validateCode(path),
		s.validateStart(path),
		s.validateSite(path),
		s.validateWrites(path),
		s.validateState(path.Child("state")),
		s.validateProcesses(path),
		s.validateVariables(path),
		check(s.Debug == Debug{} || s.Debug.Port > 0 && s.Debug.Port < 1<<16 && filepath.IsAbs(s.Debug.Source),
			path.Child("debug"), s.Debug, "needs a port and an absolute path"),
		check(s.Check == "" || isCheckPath(s.Check), path.Child("check"), s.Check, "must be a path such as /healthz"),
		s.Async.validate(path.Child("async")),
		s.Streaming.validate(path.Child("streaming")),
		s.Tool.validate(path.Child("tool")),
	)
	if s.IdleTimeout != nil {
		problems = append(problems, validateCount(path.Child("idletimeout"), *s.IdleTimeout)...)
	}
	return problems
}

func (s *FunctionSpec) validateCode(path *field.Path) field.ErrorList {
	if s.Executor() != Container {
		return slices.Concat(
			validateEnvironmentName(path, s.Environment, s.Site == nil),
			validateName(path.Child("package", "packageref", "name"), s.Package.PackageRef.Name))
	}
	if pod := s.PodSpec; pod == nil || len(pod.Containers) != 1 || len(pod.Containers[0].Ports) != 1 ||
		pod.Containers[0].Image == "" {
		return field.ErrorList{field.Required(path.Child("podspec"),
			"a container function needs exactly one container, with an image and one port")}
	}
	port := s.PodSpec.Containers[0].Ports[0].ContainerPort
	return check(port > 0 && port < 1<<16, path.Child("podspec", "containers").Index(0).Child("ports"),
		port, "a port is between 1 and 65535")
}

func (s *FunctionSpec) validateScaling(spec *field.Path) field.ErrorList {
	path, strategy := spec.Child("InvokeStrategy", "ExecutionStrategy"), &s.InvokeStrategy.ExecutionStrategy
	if s.Executor() == PoolManager {
		return slices.Concat(
			check(s.RetainPods <= s.MaxInstances(), spec.Child("retainPods"), s.RetainPods,
				"must not exceed concurrency, the most instances allowed"),
			check(!s.OnceOnly || s.RequestsPerPod <= 1, spec.Child("requestsPerPod"), s.RequestsPerPod,
				"an onceOnly instance takes a single request"))
	}
	return slices.Concat(
		validateChoice(path.Child("ExecutorType"), strategy.ExecutorType, PoolManager, NewDeploy, Container),
		validateCount(path.Child("MinScale"), strategy.MinScale),
		check(strategy.MaxScale >= strategy.MinScale, path.Child("MaxScale"),
			strategy.MaxScale, "must not be less than MinScale"),
		check(strategy.TargetCPUPercent >= 0 && strategy.TargetCPUPercent <= 100, path.Child("TargetCPUPercent"),
			strategy.TargetCPUPercent, "must be between 0 and 100"),
		check(!s.OnceOnly, spec.Child("onceOnly"), s.OnceOnly,
			"only the poolmgr executor type ends an instance after each request"))
}

func validateOwnReferences(path *field.Path, references []Reference, namespace string) (problems field.ErrorList) {
	for i, reference := range references {
		problems = slices.Concat(problems,
			validateDottedName(path.Index(i).Child("name"), reference.Name),
			check(reference.Namespace == namespace, path.Index(i).Child("namespace"), reference.Namespace,
				"a function reads only from its own namespace, "+namespace))
	}
	return problems
}
