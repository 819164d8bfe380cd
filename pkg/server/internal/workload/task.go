package workload

// Task identifies an instance that runs a command. It is the zero value for one that serves requests.
// Pods keep it across an upgrade, so its fields stay as they are.
type Task struct {
	// ID is never used again.
	ID   string   `json:"id"`
	Kind TaskKind `json:"kind"`
	// Process is as in api.Pod.
	Process string `json:"process"`
	// Terminal is set if the command needs one.
	Terminal bool `json:"terminal,omitempty"`
}

// TaskKind is why a command runs.
type TaskKind string

// The values of TaskKind.
const (
	WorkerTask  TaskKind = "worker"
	ReleaseTask TaskKind = "release"
	RunTask     TaskKind = "run"
	TickTask    TaskKind = "tick"
)
