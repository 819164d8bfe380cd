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
}

// Call is a request to a trigger's function.
type Call struct {
	// Method defaults to POST.
	Method string
	// Path is empty, or starts with "/".
	Path   string
	Header http.Header
	Body   []byte
	// Repeatable allows another attempt when it is unknown whether the function got the last one.
	Repeatable bool
	// AnswerBytes is how much of the answer's body is wanted.
	AnswerBytes int64
}

// Answer is what a function replied, with a status from 200 to 299.
type Answer struct {
	Header http.Header
	Body   []byte
}

// ErrNotDelivered marks a call that failed on its way, or found the function busy or unable to start.
var ErrNotDelivered = errors.New("the call did not reach the function")

// Call calls the function, and records the run and its outcome. While the call does not get
// through it tries again, until ctx ends. The end of ctx leaves an attempt in flight alone.
func (r *Run) Call(ctx context.Context, call Call) (answer Answer, err error) {
	began := Stamp(time.Now())
	r.Note(func(status *api.TriggerStatus) { status.LastRun = began })
	Retry(ctx, func() bool {
		if answer, err = r.attempt(call); err != nil {
			r.Failed(err)
		} else {
			r.Note(func(status *api.TriggerStatus) { status.LastError = "" })
		}
		return !errors.Is(err, ErrNotDelivered)
	})
	if r.router.Called != nil {
		r.router.Called(api.KindOf(r.trigger), err)
	}
	return answer, err
}

func (r *Run) attempt(call Call) (Answer, error) {
	request, err := r.newRequest(call)
	if err != nil {
		return Answer{}, err
	}
	response, err := cmp.Or[http.RoundTripper](r.router.Transport, web.Transport).RoundTrip(request)
	if err != nil {
		if failure, ok := errors.AsType[*net.OpError](err); call.Repeatable || ok && failure.Op == "dial" {
			return Answer{}, fmt.Errorf("%w: %w", ErrNotDelivered, err)
		}
		return Answer{}, fmt.Errorf("the router gave no answer: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusOK || response.StatusCode >= http.StatusMultipleChoices {
		return Answer{}, failure(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, call.AnswerBytes))
	if err == nil {
		_, err = io.Copy(io.Discard, response.Body) // The function is not done until its answer is.
	}
	if err != nil {
		return Answer{}, fmt.Errorf("the function's answer broke off: %w", err)
	}
	return Answer{response.Header, body}, nil
}

func (r *Run) newRequest(call Call) (*http.Request, error) {
	target := api.FunctionReferenceOf(r.trigger).Targets()[0].Target
	path := "/fission-function/" + r.trigger.GetNamespace() + "/" + target.String() + call.Path
	request, err := r.router.NewRequest(r.calls, cmp.Or(call.Method, http.MethodPost), path, bytes.NewReader(call.Body))
	if err != nil {
		return nil, err
	}
	maps.Copy(request.Header, call.Header)
	switch request.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		// The transport repeats these by itself on a broken connection, unless it cannot rewind the body.
		request.Body, request.GetBody = io.NopCloser(bytes.NewReader(call.Body)), nil
	}
	return request, nil
}

func failure(response *http.Response) error {
	cause := api.FailureCause(response)
	if response.Header.Get(api.UnsentHeader) != "" {
		return fmt.Errorf("%w: %s", ErrNotDelivered, cause)
	}
	if cause == "" {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 512))
		cause = string(body)
	}
	return errors.New(strings.TrimSuffix(response.Status+": "+Brief(cause), ": "))
}
