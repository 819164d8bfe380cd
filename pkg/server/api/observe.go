package api

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// The headers that tie a call to its cause.
const (
	// RequestIDHeader is on every request to a function, and on every answer. On a request
	// from a function or a trigger, it names the call that led to this one.
	RequestIDHeader = "X-Fission-Request-Id"
	// TraceHeader stands in for a traceparent where there is none: on a function's requests, and on answers to triggers.
	TraceHeader = "X-Fission-Traceparent"
	// MessageRequestHeader names the call that led to a message.
	MessageRequestHeader = "Message-Request-Id"
)

// Level is how severe a log line is.
type Level string

// The values of Level.
const (
	LevelDebug Level = "debug"
	LevelInfo  Level = "info"
	LevelWarn  Level = "warn"
	LevelError Level = "error"
)

// Rank rises with severity. It is -1 for a level that is unknown.
func (l Level) Rank() int {
	return slices.Index([]Level{LevelDebug, LevelInfo, LevelWarn, LevelError}, l)
}

// Inspection is all that is known of one call.
type Inspection struct {
	ID string `json:"id"`
	// Request is nil if the call was not among those that are kept.
	Request *Request  `json:"request,omitempty"`
	Logs    []LogLine `json:"logs"`
	// LedTo holds the kept calls that this one caused, directly or through a topic, and theirs in turn.
	LedTo []Request `json:"ledTo"`
}

// Inspect finds a call by its RequestIDHeader, in any namespace. It waits a moment for one that has only just ended.
func (c *Client) Inspect(ctx context.Context, id string) (found Inspection, err error) {
	err = c.call(ctx, http.MethodGet, "/v2/requests/"+url.PathEscape(id), nil, nil, &found)
	return found, err
}

// TrafficSeconds is how far back Traffic goes.
const TrafficSeconds = 60

// Traffic is one function's calls during the last TrafficSeconds, on all routers and in all its revisions.
type Traffic struct {
	Namespace string `json:"namespace"`
	Function  string `json:"function"`
	// Rate is the requests a second during the last five.
	Rate     float64 `json:"rate"`
	Requests int64   `json:"requests"`
	// Errors counts the answers with a status from 500 up.
	Errors     int64 `json:"errors"`
	ColdStarts int64 `json:"coldStarts"`
	// The percentiles are in seconds, and within 5% of the true value.
	P50 float64 `json:"p50"`
	P95 float64 `json:"p95"`
	P99 float64 `json:"p99"`
	// Backlog counts the function's unfinished asynchronous calls, and the messages that its queue triggers have yet to
	// finish. FailedCalls counts the failed calls that are kept.
	Backlog     int64 `json:"backlog"`
	FailedCalls int64 `json:"failedCalls"`
	// LastFailure is the id of the latest call that counted as an error, however long ago that was.
	LastFailure   string    `json:"lastFailure,omitempty"`
	LastFailureAt time.Time `json:"lastFailureAt,omitzero"`
	// RequestHistory and ErrorHistory have a count for each second, oldest first.
	RequestHistory []int64 `json:"requestHistory"`
	ErrorHistory   []int64 `json:"errorHistory"`
}

// Traffic covers the functions of a namespace, or of all if it is "", that have been called or have a backlog.
func (c *Client) Traffic(ctx context.Context, namespace string) (traffic []Traffic, err error) {
	err = c.call(ctx, http.MethodGet, "/v2/traffic", inNamespace(namespace), nil, &traffic)
	return traffic, err
}
