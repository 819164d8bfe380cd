package api

import (
	"cmp"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// InvocationMode says whether a caller waits for the function.
type InvocationMode string

// The values of InvocationMode. Unset means InvokeSync.
const (
	InvokeSync  InvocationMode = "sync"
	InvokeAsync InvocationMode = "async"
)

// The headers of asynchronous calls.
const (
	// InvokeModeHeader makes a call by a function or by Invoke asynchronous, if it is InvokeAsync.
	InvokeModeHeader = "X-Fission-Invoke-Mode"
	// DelayHeader puts off a call's first attempt, by a number of seconds or a duration such as "10m".
	DelayHeader = "X-Fission-Delay"
	// CallIDHeader is on the 202, and on each attempt.
	CallIDHeader = "X-Fission-Call-Id"
	// CallAttemptHeader counts a call's attempts from 1.
	CallAttemptHeader = "X-Fission-Call-Attempt"
)

// MaxCallWait bounds both a call's delay and its age.
const MaxCallWait = 7 * 24 * time.Hour

// AsyncPolicy says how a function's asynchronous calls are run.
type AsyncPolicy struct {
	// MaxAttempts counts the first too. Zero means as many as it takes to outlast half an hour of failures.
	MaxAttempts int `json:"maxAttempts,omitempty"`
	// MaxAge is how long after it is first due a call may still be tried. Unset means "6h".
	MaxAge    string          `json:"maxAge,omitempty"`
	OnSuccess CallDestination `json:"onSuccess,omitzero"`
	OnFailure CallDestination `json:"onFailure,omitzero"`
}

// CallDestination gets each finished call as the JSON of an AsyncCall.
type CallDestination struct {
	// Function is one of the same namespace, and is called asynchronously.
	Function string `json:"function,omitempty"`
	// Topic is one of the built-in broker.
	Topic string `json:"topic,omitempty"`
}

// DefaultAttempts span half an hour, with waits that double from a second up to a minute.
const DefaultAttempts = 36

// Attempts is MaxAttempts, with its default.
func (p AsyncPolicy) Attempts() int { return cmp.Or(p.MaxAttempts, DefaultAttempts) }

// Age is MaxAge, with its default.
func (p AsyncPolicy) Age() time.Duration {
	age, _ := time.ParseDuration(p.MaxAge)
	return cmp.Or(age, 6*time.Hour)
}

func (p AsyncPolicy) validate(path *field.Path) field.ErrorList {
	age, _ := time.ParseDuration(p.MaxAge)
	return slices.Concat(
		validateCount(path.Child("maxAttempts"), p.MaxAttempts),
		check(p.MaxAge == "" || age >= time.Second && age <= MaxCallWait, path.Child("maxAge"), p.MaxAge,
			`must be a duration from "1s" to "168h"`),
		p.OnSuccess.validate(path.Child("onSuccess")), p.OnFailure.validate(path.Child("onFailure")))
}

func (d CallDestination) validate(path *field.Path) (problems field.ErrorList) {
	if d.Function != "" {
		problems = validateName(path.Child("function"), d.Function)
	}
	if d.Topic != "" {
		problems = append(problems, validateTopic(path.Child("topic"), d.Topic)...)
	}
	return problems
}

// CallState is a stage in an asynchronous call's life.
type CallState string

// The values of CallState.
const (
	CallWaiting   CallState = "waiting"
	CallRunning   CallState = "running"
	CallSucceeded CallState = "succeeded"
	CallFailed    CallState = "failed"
	CallCancelled CallState = "cancelled"
	// CallPaused is a call that was restored, and does not run until it is resumed.
	CallPaused CallState = "paused"
)

// Finished reports whether nothing more happens to a call unless it is retried.
func (s CallState) Finished() bool { return s != CallWaiting && s != CallRunning && s != CallPaused }

// AsyncCall is a request that is stored, and run in the background.
type AsyncCall struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	// Function is a target such as "hello" or "hello@3".
	Function string `json:"function"`
	// Route and Caller say how the request came, if by a route.
	Route  string `json:"route,omitempty"`
	Caller string `json:"caller,omitempty"`
	// Trigger is set for a message on which that queue trigger has failed.
	Trigger string `json:"trigger,omitempty"`
	// Timer is set for a tick of that time trigger.
	Timer string `json:"timer,omitempty"`
	// Parent is the call whose result this one passes on.
	Parent    string    `json:"parent,omitempty"`
	State     CallState `json:"state"`
	Attempts  int       `json:"attempts"`
	LastError string    `json:"lastError,omitempty"`
	// RequestID is that of the last attempt.
	RequestID string    `json:"requestId,omitempty"`
	Created   time.Time `json:"created"`
	// Due is the earliest time for the next attempt.
	Due      time.Time `json:"due,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	// Request and Result are left out of lists. Result is the last answer, if there was one.
	Request *CallRequest `json:"request,omitempty"`
	Result  *CallResult  `json:"result,omitempty"`
}

// CallRequest is what the function is sent, without the headers that hold credentials.
type CallRequest struct {
	Method string `json:"method"`
	// Path has the query too.
	Path   string      `json:"path"`
	Header http.Header `json:"header,omitempty"`
	CallBody
}

// CallResult is what the function answered.
type CallResult struct {
	Status int         `json:"status"`
	Header http.Header `json:"header,omitempty"`
	CallBody
}

// CallBody is in Text if it is UTF-8, and otherwise in Binary.
type CallBody struct {
	Text   string `json:"body,omitempty"`
	Binary []byte `json:"bodyBase64,omitempty"`
	// Truncated means that there was more than could be kept.
	Truncated bool `json:"truncated,omitempty"`
}

// NewCallBody keeps data up to a limit.
func NewCallBody(data []byte, limit int64) CallBody {
	kept := data[:min(int64(len(data)), limit)]
	if utf8.Valid(kept) {
		return CallBody{Text: string(kept), Truncated: len(kept) < len(data)}
	}
	return CallBody{Binary: kept, Truncated: len(kept) < len(data)}
}

// CallCounts counts the calls of one function, the kept messages of one queue trigger, or the ticks of one timer.
type CallCounts struct {
	Namespace string `json:"namespace"`
	Function  string `json:"function,omitempty"`
	Trigger   string `json:"trigger,omitempty"`
	Timer     string `json:"timer,omitempty"`
	// Unfinished calls are waiting, running or paused.
	Unfinished int `json:"unfinished"`
	Paused     int `json:"paused,omitempty"`
	Failed     int `json:"failed"`
}

// SavedCall is an unfinished or failed call, with all that another installation needs to run it.
type SavedCall struct {
	// AsyncCall has no Request. Its state is waiting, paused or failed.
	AsyncCall
	// HTTP is the request as HTTP/1.1 writes it, with its body.
	HTTP []byte `json:"http"`
	// Omitted names the headers that were left out of HTTP because they hold credentials.
	Omitted []string `json:"omitted,omitempty"`
	// Key is a digest of the call's idempotency key and its scope.
	Key string `json:"key,omitempty"`
	// Depth counts the call's ancestors.
	Depth int `json:"depth,omitempty"`
}
