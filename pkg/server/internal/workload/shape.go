package workload

// Shape is what a built-in runtime has found an instance to be. It is empty for a function, and for other images.
type Shape string

const (
	// App is a framework's app, which runs in the runtime's own server.
	App Shape = "app"
	// Command has a server of its own, whose address apphost gives out.
	Command Shape = "command"
)
