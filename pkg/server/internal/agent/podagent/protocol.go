package podagent

import (
	"time"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// Version 1 of the protocol between the executor and an agent. Pods keep their agent across
// an upgrade, so the types that travel under these paths may gain fields, but never change one.
const (
	// StatePath streams a State at each change, and at least once a Heartbeat.
	StatePath = "/v1/state"
	// OutputPath streams lists of api.LogLine from a built-in runtime, beginning with those still held.
	OutputPath = "/v1/output"
	// InstancesPath takes a POST of a LoadRequest, and a DELETE with "/" and an instance's ID added.
	// Both answer with the new State. A pod that can take no function now answers 409.
	InstancesPath = "/v1/instances"
	// StagePath takes a POST of a LoadRequest, and does what driver.Stager describes.
	StagePath = "/v1/stage"
	// WarmPath takes a DELETE with "/" and the ID of a template added.
	WarmPath = "/v1/warm"
	// LeavePath takes a POST, which does what SIGTERM does.
	LeavePath = "/v1/leave"
	// AnnouncePath is on the executor. An agent posts its pod's UID there, as a hint to dial it now.
	AnnouncePath = "/v1/announce"

	// Heartbeat is the longest that a State stream stays silent.
	Heartbeat = 5 * time.Second
)

// The kubelet's paths, which need no credential.
const (
	// ReadyPath succeeds while the pod holds a function.
	ReadyPath = "/ready"
	// DrainedPath answers once the pod's other containers may stop.
	DrainedPath = "/drained"
)

// The ports of a function's pod.
const (
	// Port is the agent's own.
	Port = 18888
	// RuntimePort is where an environment's runtime serves.
	RuntimePort = 8888
)

// The folders that a runtime's container has.
const (
	CodeDir    = "/userfunc"
	SecretsDir = "/secrets"
	ConfigsDir = "/configs"
	// DataDir is where the pod of a function with data has its claim.
	DataDir = "/var/lib/fission-data"
)

// The roles of this program in a function's pod. Each takes one argument.
const (
	// Role runs an agent, with Settings as JSON.
	Role = "agent"
	// InstallRole is that of the init container, which copies the program to a path.
	InstallRole = "install"
)

// The variables that tell an agent which pod it is in.
const (
	PodNameVariable = "FISSION_POD_NAME"
	PodUIDVariable  = "FISSION_POD_UID"
	PodIPVariable   = kube.PodIPVariable
)

// Settings are the same for all pods of one template, and hold nothing secret.
type Settings struct {
	// Builtin is the runtime that the agent runs itself. Without one, the agent is a sidecar.
	Builtin api.Builtin `json:"builtin,omitempty"`
	// Spares is how many of its processes wait for a function.
	Spares int `json:"spares,omitempty"`
	// MemoryLimit is that of its container, to tell the author of a function that exceeds it.
	MemoryLimit string `json:"memoryLimit,omitempty"`
	// ContainerPort is where a container function listens. It is zero beside an environment's image.
	ContainerPort int `json:"containerPort,omitempty"`
	// Shared lets the pod take many functions.
	Shared bool `json:"shared,omitempty"`
	// Data lets the pod take any number of loads of the one function whose data it has.
	Data bool `json:"data,omitempty"`
	// PublicKey checks the executor's credential.
	PublicKey []byte `json:"publicKey"`
	// Executor is the URL that the agent announces itself to.
	Executor string        `json:"executor,omitempty"`
	Limits   limits.Limits `json:"limits,omitzero"`
}

// State is the agent's report on its pod, and the authority on what the pod holds.
type State struct {
	// Serial grows with each State, since answers and the stream can overtake each other.
	Serial int64 `json:"serial"`
	// Ready says that a load would not have to wait for the runtime to start.
	Ready bool `json:"ready,omitempty"`
	// Problem says why the runtime cannot start.
	Problem string `json:"problem,omitempty"`
	// Leaving says that the pod takes no more functions, and ends once it holds none.
	Leaving   bool       `json:"leaving,omitempty"`
	Instances []Instance `json:"instances,omitempty"`
	// Exits lists the latest instances that died.
	Exits []Exit `json:"exits,omitempty"`
	// Tenant is the namespace of the functions that the pod has been sent. It takes no other's.
	Tenant string `json:"tenant,omitempty"`
	// SentVersions has the version of each function, by UID, that a foreign image has been sent.
	// It is empty for a load that failed. Such an image cannot be made to forget a function.
	SentVersions map[string]string `json:"imprints,omitempty"`
	MemoryBytes  int64             `json:"memoryBytes,omitempty"`
	// Warm lists the pod's templates, as they were at the last Heartbeat.
	Warm []workload.Warm `json:"warm,omitempty"`
	// Templates says that the pod has a template, or may make one when its instance ends.
	Templates bool `json:"templates,omitempty"`
	// LoadKey is the public key to Seal loads for.
	LoadKey []byte `json:"loadKey,omitempty"`
}

// Instance is a function that the pod holds.
type Instance struct {
	ID       string           `json:"id"`
	Function workload.Key     `json:"function"`
	Version  string           `json:"version"`
	Executor api.ExecutorType `json:"executor"`
	Port     int              `json:"port"`
	// Since is when its load began.
	Since time.Time `json:"since"`
	// Startup is how long that took.
	Startup time.Duration `json:"startup,omitempty"`
	// FunctionUID labels its output.
	FunctionUID string `json:"functionUid,omitempty"`
	// Requests is how many it takes at once, if its runtime is built in.
	Requests int `json:"requests,omitempty"`
	// Shape is what that runtime has found it to be.
	Shape workload.Shape `json:"shape,omitempty"`
	// Task is that of its load.
	Task workload.Task `json:"task,omitzero"`
}

// Exit says why an instance died.
type Exit struct {
	ID    string `json:"id"`
	Cause string `json:"cause"`
}

// LoadRequest asks for a new instance.
type LoadRequest struct {
	ID   string         `json:"id"`
	Load *workload.Load `json:"load"`
	// Links says where to download the archives that are not literals, by their URL.
	Links map[string]string `json:"links,omitempty"`
	// Stays has a pod for one function keep a template, and take that function's later loads.
	Stays bool `json:"stays,omitempty"`
	// Sealed, if set, holds all the rest.
	Sealed []byte `json:"sealed,omitempty"`
}
