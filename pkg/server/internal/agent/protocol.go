package agent

// A runtime's process starts with these descriptors:
//
//	1, 2  its log
//	3     a listening socket, on which it serves HTTP/1.1
//	4     the control socket, which carries one JSON object a line
//	5     a lifeline, which it leaves open
//
// It reads one loadRequest and answers with one report. When the control socket closes, it
// kills its process group. A spare is also given its own address as its last argument; it
// calls itself there to warm its request path, and reports that it is ready.

// loadRequest tells a runtime which function to serve.
type loadRequest struct {
	// UID is what a request's X-Fission-Function-Uid must be.
	UID string `json:"uid"`
	// Path is the code: a single file, or a folder.
	Path string `json:"path"`
	// Folders are where to look for the entrypoint, in order: a zip's only top folder, if
	// it has one, and then its root. A single file has none.
	Folders    []string `json:"folders"`
	Entrypoint string   `json:"entrypoint"`
	// Variables are those of the function, which a spare does not have yet.
	Variables map[string]string `json:"variables"`
	// Requests is how many may run at once. The rest wait.
	Requests  int   `json:"requests"`
	BodyBytes int64 `json:"bodyBytes"`
	// FlaskDir holds the Flask that was installed for a Python environment, if any was.
	FlaskDir string `json:"flaskDir,omitempty"`
}

// report is a line from a runtime.
type report struct {
	Ready  bool   `json:"ready"`
	Loaded bool   `json:"loaded"`
	Error  string `json:"error"`
	// NeedsFlask marks an Error that installing Flask would cure.
	NeedsFlask bool `json:"needsFlask"`
}
