package agent

import "fission.local/fission/pkg/server/internal/workload"

// A runtime's process starts with these descriptors:
//
//	1, 2  its log
//	3     a listening socket, on which it serves HTTP/1.1
//	4     the control socket, which carries one JSON object a line
//	5     a pipe that it leaves open, through which it is killed if the agent dies
//	6     if the function keeps its writes, the lock on its data, which it leaves open too
//
// It reads one descriptor.Load and answers with one report. When the control socket closes, it
// kills its process group. An interpreter first reports that it is ready. A spare is given its own
// address as its last argument, and calls itself there before that, to warm its request path.
//
// A template first reads one descriptor.Template, and reports that it is ready once it has imported those modules.
//
// To say which call some output belongs to, it writes this, all at once:
//
//	ESC _ UID;REQUEST-ID;TRACE-ID;LEVEL ESC \  the output  ESC _ UID ESC \
//
// The last two fields may be empty. Callers do not know the function's UID, so no text of theirs can pass for a mark.

// report is a line from a runtime.
type report struct {
	Ready  bool   `json:"ready"`
	Loaded bool   `json:"loaded"`
	Error  string `json:"error"`
	// Requests is how many the loaded function takes at once, if that is not the load's Requests.
	Requests int `json:"requests"`
	// Shape is empty for a function.
	Shape workload.Shape `json:"shape"`
	// Exposed is the address of its server, if other machines can reach that.
	Exposed string `json:"exposed"`
	// Needs names a library of the runtime whose installation would fix the Error.
	Needs string `json:"needs"`
	// Imports are those of a loaded app that a template may make for it.
	Imports []string `json:"imports"`
	// Stale is set beside an Error that only comes from the template.
	Stale bool `json:"stale"`
	// A template that is Ready names the Files that it has read, and the imports that it has Refused. After any of
	// those it is of no use.
	Files   []string `json:"files"`
	Refused []string `json:"refused"`
	// Finishing may follow SIGTERM, and says that work which a request has left behind is still going on.
	Finishing bool `json:"finishing"`
}
