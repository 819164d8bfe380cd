package api

import "time"

// Live is what an installation is doing now. None of it is stored.
type Live struct {
	Pods   []Pod   `json:"pods"`
	Calls  []Calls `json:"calls"`
	Events []Event `json:"events"`
	Kept   Kept    `json:"kept,omitzero"`
}

// Kept is what the whole installation holds only to spare later starts.
type Kept struct {
	// Instances are the idle ones of functions that are slow to start, and Spares those beyond the pools' sizes.
	Instances int   `json:"instances"`
	Spares    int   `json:"spares"`
	Templates int   `json:"templates"`
	Bytes     int64 `json:"bytes"`
	// LimitBytes is --max-kept-memory, or less while the machine is short of memory.
	LimitBytes int64 `json:"limitBytes"`
}

// Pod is a pod or, in an embedded cluster, a process. A pod that holds several
// functions appears once for each.
type Pod struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// UID is the pod's in Kubernetes.
	UID string `json:"uid,omitempty"`
	// PID is that of an embedded cluster's process.
	PID  int     `json:"pid,omitempty"`
	Role PodRole `json:"role"`
	// Component is "controller", "executor", "router" or "server" for a control pod.
	Component   string `json:"component,omitempty"`
	Environment string `json:"environment,omitempty"`
	// Function is a target such as "hello" or "hello@3".
	Function     string       `json:"function,omitempty"`
	ExecutorType ExecutorType `json:"executorType,omitempty"`
	// Process is a worker's name, "release", "run", or "timer:" and a timer's name. It is "" for one that serves.
	Process string `json:"process,omitempty"`
	// Instance identifies this function in this pod.
	Instance string   `json:"instance,omitempty"`
	State    PodState `json:"state"`
	// Reason is the short cause of a state, such as "ImagePullBackOff", and Message the long one.
	Reason      string    `json:"reason,omitempty"`
	Message     string    `json:"message,omitempty"`
	IP          string    `json:"ip,omitempty"`
	Node        string    `json:"node,omitempty"`
	Created     time.Time `json:"created"`
	Restarts    int       `json:"restarts"`
	MemoryBytes int64     `json:"memoryBytes,omitempty"`
	InFlight    int       `json:"inFlight"`
}

// PodRole is what a pod is for.
type PodRole string

// The values of PodRole.
const (
	RoleGeneric     PodRole = "generic"
	RoleSpecialized PodRole = "specialized"
	RoleBuilder     PodRole = "builder"
	RoleControl     PodRole = "control"
	// RoleWorker is kept running, and RoleTask runs one command.
	RoleWorker PodRole = "worker"
	RoleTask   PodRole = "task"
)

// PodState is a stage in a pod's life.
type PodState string

// The values of PodState.
const (
	PodStarting PodState = "Starting"
	PodRunning  PodState = "Running"
	PodDraining PodState = "Draining"
	PodFailing  PodState = "Failing"
)

// Calls counts the requests that reached one function one way. The counts only grow,
// until the executor restarts and they begin again from zero.
type Calls struct {
	Namespace string `json:"namespace"`
	// Function is a target such as "hello" or "hello@3".
	Function string `json:"function"`
	// Route is empty for calls by the function's internal URL.
	Route    string `json:"route,omitempty"`
	Requests int64  `json:"requests"`
	// ClientErrors counts answers from 400 to 499, and ServerErrors those from 500 up.
	ClientErrors int64 `json:"clientErrors"`
	ServerErrors int64 `json:"serverErrors"`
	// ColdStarts counts the requests that waited for an instance to start.
	ColdStarts int64 `json:"coldStarts"`
	// Seconds is the time that all the requests took together.
	Seconds float64 `json:"seconds"`
}

// Event is something recent that happened to a function.
type Event struct {
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Function  string    `json:"function"`
	Warning   bool      `json:"warning,omitempty"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
}

// LogLine is one line of a function's output, without its newline.
type LogLine struct {
	// Time strictly increases among the lines of one instance, which lets a line
	// that is delivered twice be kept once.
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	Function  string    `json:"function"`
	Pod       string    `json:"pod"`
	Instance  string    `json:"instance"`
	// Process is as in a Pod.
	Process string `json:"process,omitempty"`
	// FunctionUID keeps a deleted function's line from the log of a new one with its name. It is not stored.
	FunctionUID string `json:"functionUid,omitempty"`
	// RequestID and TraceID are those of the call that the line belongs to, if that is known.
	RequestID string `json:"requestId,omitempty"`
	TraceID   string `json:"traceId,omitempty"`
	Level     Level  `json:"level,omitempty"`
	// Platform marks a line that Fission wrote about the function.
	Platform bool `json:"platform,omitempty"`
	// Text stays the last field, which a search of stored lines counts on.
	Text string `json:"text"`
}

// ServerInfo describes an installation.
type ServerInfo struct {
	Build BuildInfo `json:"build"`
	// Protocol is for CheckProtocol. It is zero for the first.
	Protocol int `json:"protocol,omitempty"`
	// Backend is "embedded" or "kubernetes".
	Backend string    `json:"backend"`
	Time    time.Time `json:"time"`
	// RunsImages is false where built-in runtimes stand in for Fission's well-known images.
	RunsImages bool `json:"runsImages"`
	// Confinement is that of an embedded cluster's functions and builds.
	Confinement Confinement `json:"confinement,omitempty"`
	// Settings is nil for a server of the first protocol.
	Settings *ServerSettings `json:"settings,omitempty"`
}

// BuildInfo identifies a build of this program, in Fission's spelling.
type BuildInfo struct {
	Version   string `json:"Version"`
	GitCommit string `json:"GitCommit"`
	BuildDate string `json:"BuildDate"`
}

// ArchiveInfo describes content in the archive service.
type ArchiveInfo struct {
	// ID is the content's SHA-256 in hex.
	ID       string    `json:"id"`
	Size     int64     `json:"size"`
	Uploaded time.Time `json:"uploaded"`
}

// Request is one finished call of a function.
type Request struct {
	Time      time.Time `json:"time"`
	Namespace string    `json:"namespace"`
	// Function is a target such as "hello" or "hello@3".
	Function string  `json:"function"`
	Method   string  `json:"method"`
	Path     string  `json:"path"`
	Status   int     `json:"status"`
	Seconds  float64 `json:"seconds"`
	Cold     bool    `json:"cold,omitempty"`

	// ID is the answer's RequestIDHeader, and Parent that of the call that led to this one.
	ID      string `json:"id,omitempty"`
	Parent  string `json:"parent,omitempty"`
	TraceID string `json:"traceId,omitempty"`
	// Route, Caller, Topic and Timer say where it came from.
	Route  string `json:"route,omitempty"`
	Caller string `json:"caller,omitempty"`
	Topic  string `json:"topic,omitempty"`
	Timer  string `json:"timer,omitempty"`
	// Run and State are those of the workflow's step that this request was an attempt at.
	Run   string `json:"run,omitempty"`
	State string `json:"state,omitempty"`
	// CallID is the asynchronous call that this request stored, or was an attempt at.
	CallID string `json:"callId,omitempty"`
	// FunctionUID is for the LogLine of its record.
	FunctionUID string `json:"-"`
	// Revision and Pod are set if it reached an instance.
	Revision int    `json:"revision,omitempty"`
	Pod      string `json:"pod,omitempty"`
	// Of its Seconds, it spent these waiting for a busy instance, for a first one to start, and with the function.
	WaitingSeconds  float64 `json:"waitingSeconds"`
	StartingSeconds float64 `json:"startingSeconds"`
	RunningSeconds  float64 `json:"runningSeconds"`
	// Cause is why it failed, if the function did not simply choose that status.
	Cause string `json:"cause,omitempty"`
}
