// Package limits holds the bounds that an installation keeps to.
package limits

import "cmp"

// Limits are an installation's adjustable bounds. Zero stands for the default.
type Limits struct {
	// ArchiveBytes bounds an archive as it is stored.
	ArchiveBytes int64 `json:"archiveBytes,omitempty"`
	// UnpackedBytes and UnpackedEntries bound what an archive expands to.
	UnpackedBytes   int64 `json:"unpackedBytes,omitempty"`
	UnpackedEntries int   `json:"unpackedEntries,omitempty"`
	// ObjectBytes bounds one API object as JSON.
	ObjectBytes int64 `json:"objectBytes,omitempty"`
	// BodyBytes bounds a request body that a built-in runtime buffers.
	BodyBytes int64 `json:"bodyBytes,omitempty"`
	// WaitingRequests bounds the requests that wait for one function in one router.
	WaitingRequests int `json:"waitingRequests,omitempty"`
	// Connections bounds the clients that are connected to one router's public port.
	Connections int `json:"connections,omitempty"`
	// LogBytes bounds the log that is kept for one function.
	LogBytes int64 `json:"logBytes,omitempty"`
	// Builds bounds the builds that run at once, and BuildSeconds each of them.
	Builds       int `json:"builds,omitempty"`
	BuildSeconds int `json:"buildSeconds,omitempty"`
	// PoolIdleSeconds is how long an unused pool keeps its generic instances.
	PoolIdleSeconds int `json:"poolIdleSeconds,omitempty"`
	// KeptBytes bounds the memory of what is kept only to spare later starts.
	KeptBytes int64 `json:"keptBytes,omitempty"`
	// Topics bounds the built-in broker's topics in one namespace, and TopicBytes each of them.
	Topics     int   `json:"topics,omitempty"`
	TopicBytes int64 `json:"topicBytes,omitempty"`
	// MessageBytes bounds the data of one message, and the body of an asynchronous call or its result.
	MessageBytes int64 `json:"messageBytes,omitempty"`
	// CallBytes bounds the asynchronous calls that are kept. One function may take a quarter of it.
	CallBytes int64 `json:"callBytes,omitempty"`
	// RunBytes bounds the workflow runs that are kept. One workflow may take a quarter of it.
	RunBytes int64 `json:"runBytes,omitempty"`
	// StateBytes bounds keyed state. One keyspace may take a quarter of it.
	StateBytes int64 `json:"stateBytes,omitempty"`
}

// Default returns the limits of an installation that sets none.
func Default() Limits { return Limits{}.WithDefaults() }

// WithDefaults fills in the limits that are not set.
func (l Limits) WithDefaults() Limits {
	return Limits{
		ArchiveBytes:    cmp.Or(l.ArchiveBytes, 1<<30),
		UnpackedBytes:   cmp.Or(l.UnpackedBytes, 4<<30),
		UnpackedEntries: cmp.Or(l.UnpackedEntries, 200_000),
		ObjectBytes:     cmp.Or(l.ObjectBytes, 3<<19),
		BodyBytes:       cmp.Or(l.BodyBytes, 32<<20),
		WaitingRequests: cmp.Or(l.WaitingRequests, 1000),
		Connections:     cmp.Or(l.Connections, 10_000),
		LogBytes:        cmp.Or(l.LogBytes, 10<<20),
		Builds:          cmp.Or(l.Builds, 2),
		BuildSeconds:    cmp.Or(l.BuildSeconds, 900),
		PoolIdleSeconds: cmp.Or(l.PoolIdleSeconds, 3600),
		KeptBytes:       cmp.Or(l.KeptBytes, 1<<30),
		Topics:          cmp.Or(l.Topics, 100),
		TopicBytes:      cmp.Or(l.TopicBytes, 64<<20),
		MessageBytes:    cmp.Or(l.MessageBytes, 1<<20),
		CallBytes:       cmp.Or(l.CallBytes, 512<<20),
		RunBytes:        cmp.Or(l.RunBytes, 2<<30),
		StateBytes:      cmp.Or(l.StateBytes, 512<<20),
	}
}
