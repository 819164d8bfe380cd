package trigger

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"fission.local/fission/internal/retry"
	"fission.local/fission/internal/sendonce"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// Router is the router's internal listener.
type Router struct {
	web.Peer
	// Transport defaults to web.Transport.
	Transport http.RoundTripper
	// Called, if set, is told the outcome of each call.
	Called func(kind api.Kind, err error)
	// Expose, if set, has a revision such as "hello@3" served for a while, although no trigger pins it.
	Expose func(ctx context.Context, revision api.Reference) error
	// Run is as in api.Client. It is for the timers that run a command.
	Run func(ctx context.Context, function api.Reference, task api.Task, streams api.TaskStreams) (int, error)
}

// Call is a request to a trigger's function.
type Call struct {
	// Method defaults to POST.
	Method string
	// Path is empty, or starts with "/". It is escaped, and may have a query.
	Path   string
	Host   string
	Header http.Header
	Body   []byte
	// Repeatable allows another attempt when it is unknown whether the function got the last one.
	// Such a call can wait, so the router serves the function's other callers first.
	Repeatable bool
	// AnswerBytes is how much of the answer's body is wanted.
	AnswerBytes int64
}

// BackgroundHeader marks a Repeatable call for the router.
const BackgroundHeader = "X-Fission-Background"

// RunKeyHeader has what makes a second call of a workflow harmless. Without it, the id of a stored call does.
const RunKeyHeader = "X-Fission-Run-Key"

// Answer is what a function replied. For a status outside 200 to 399 it has no headers, and only the start of the body.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	Cause  Cause
}

// Cause identifies a call to the calls and messages that it leads to.
type Cause struct{ RequestID, Traceparent string }

// CauseOf reads the headers of a function's request to us, or of the router's answer.
func CauseOf(header http.Header) Cause {
	return Cause{header.Get(api.RequestIDHeader), cmp.Or(header.Get("Traceparent"), header.Get(api.TraceHeader))}
}

// AddTo writes it into the headers of a message or a request, with the id under a name.
func (c Cause) AddTo(header http.Header, idName string) http.Header {
	for name, value := range map[string]string{idName: c.RequestID, "Traceparent": c.Traceparent} {
		if value != "" {
			header.Set(name, value)
		}
	}
	return header
}

// TargetOf is the function that a valid timer, queue or watch trigger calls.
func TargetOf(trigger api.Object) api.Target {
	return api.FunctionReferenceOf(trigger).Targets()[0].Target
}

// ErrNotDelivered marks a call that failed on its way, or found the function busy or unable to start.
var ErrNotDelivered = errors.New("the call did not reach the function")

// ErrInterrupted marks a call that was cut short, or whose instance went away, before it had its whole answer.
var ErrInterrupted = errors.New("the call was interrupted")

// interrupted keeps the text of its cause.
type interrupted struct{ error }

func (i interrupted) Unwrap() []error { return []error{i.error, ErrInterrupted} }

// Call calls the function, and records the run and its outcome. While the call does not get
// through it tries again, until ctx ends. The end of ctx leaves an attempt in flight alone.
func (r *Run) Call(ctx context.Context, call Call) (answer Answer, err error) {
	began, target := Stamp(time.Now()), TargetOf(r.trigger).String()
	r.UpdateStatus(func(status *api.TriggerStatus) { status.LastRun = began })
	retry.Until(ctx, retry.Patient, func() bool {
		if answer, err = r.host.Router.Attempt(r.calls, r.trigger.GetNamespace(), target, call); err != nil {
			r.Failed(err)
		} else {
			r.UpdateStatus(func(status *api.TriggerStatus) { status.LastError = "" })
		}
		return !errors.Is(err, ErrNotDelivered)
	})
	if r.host.Router.Called != nil {
		r.host.Router.Called(api.KindOf(r.trigger), err)
	}
	return answer, err
}

// Attempt calls a function once. It fails unless the status is from 200 to 399.
func (r Router) Attempt(ctx context.Context, namespace, target string, call Call) (Answer, error) {
	request, err := r.newRequest(ctx, "/fission-function/"+namespace+"/"+target, call)
	if err != nil {
		return Answer{}, err
	}
	response, err := cmp.Or[http.RoundTripper](r.Transport, web.Transport).RoundTrip(request)
	if err != nil {
		if failure, ok := errors.AsType[*net.OpError](err); call.Repeatable || ok && failure.Op == "dial" {
			return Answer{}, fmt.Errorf("%w: %w", ErrNotDelivered, err)
		}
		return Answer{}, fmt.Errorf("the router gave no answer: %w", err)
	}
	defer response.Body.Close()
	if ctx.Err() != nil { // A router in the same process answers even a caller that has left.
		return Answer{}, interrupted{fmt.Errorf("the call was cut short: %w", ctx.Err())}
	}
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusBadRequest {
		return failure(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, call.AnswerBytes))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body) // The function is not done until its answer is.
	}
	if err != nil {
		return Answer{}, interrupted{fmt.Errorf("the function's answer broke off: %w", err)}
	}
	return Answer{response.StatusCode, response.Header, body, CauseOf(response.Header)}, nil
}

func (r Router) newRequest(ctx context.Context, function string, call Call) (*http.Request, error) {
	path, query, hasQuery := strings.Cut(call.Path, "?")
	request, err := r.NewRequest(ctx, cmp.Or(call.Method, http.MethodPost), function+path, bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, call.Header)
	request.URL.RawQuery, request.URL.ForceQuery = query, hasQuery
	if call.Host != "" { // A stored request keeps its path as it was written, and gains no header.
		request.Host, request.URL.Opaque = call.Host, function+path
		request.Header["User-Agent"] = call.Header["User-Agent"]
	}
	if call.Repeatable {
		request.Header.Set(BackgroundHeader, "true")
		return request, nil
	}
	sendonce.Guard(request)
	return request, nil
}

func failure(response *http.Response) (Answer, error) {
	cause := api.FailureCause(response)
	body, _ := io.ReadAll(io.LimitReader(response.Body, 512))
	if response.Header.Get(api.UnsentHeader) != "" {
		return Answer{}, fmt.Errorf("%w: %s", ErrNotDelivered, cause)
	}
	err := errors.New(strings.TrimSuffix(response.Status+": "+Brief(cmp.Or(cause, string(body))), ": "))
	if cause != "" { // The body may repeat the cause, which is only for those who hold the token.
		body = nil
	}
	if cause != "" && response.StatusCode == http.StatusBadGateway {
		err = interrupted{err}
	}
	return Answer{Status: response.StatusCode, Body: body, Cause: CauseOf(response.Header)}, err
}
