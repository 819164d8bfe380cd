package api

import (
	"context"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"time"
)

// Live returns what is running in a namespace, or in all if it is "". Control pods are
// always among the pods.
func (c *Client) Live(ctx context.Context, namespace string) (Live, error) {
	var live Live
	err := c.call(ctx, http.MethodGet, "/v2/live", inNamespace(namespace), nil, &live)
	return live, err
}

// WatchLive yields what Live returns, at once and after each change, until the
// connection ends.
func (c *Client) WatchLive(ctx context.Context, namespace string) iter.Seq2[Live, error] {
	query := inNamespace(namespace)
	query.Set("watch", "true")
	return stream[Live](ctx, c, "/v2/live", query)
}

// DeletePod drains a pod and ends it. Whatever wants it starts another.
func (c *Client) DeletePod(ctx context.Context, namespace, name string) error {
	return c.call(ctx, http.MethodDelete, "/v2/pods/"+url.PathEscape(name), inNamespace(namespace), nil, nil)
}

// LogOptions narrows a function's log.
type LogOptions struct {
	// Tail is how many of the last lines to start with. Negative means all that are kept.
	Tail   int
	Pod    string
	Follow bool
	// Since and Until are ignored if they are zero.
	Since, Until time.Time
	// Grep is a regular expression that the text must match.
	Grep string
	// Level is the least that a line must have.
	Level              Level
	RequestID, TraceID string
}

// Logs yields a function's output, oldest line first, across all its instances.
// With no function it yields that of all in the namespace, or in every namespace if that is "" too.
func (c *Client) Logs(ctx context.Context, namespace, function string, options LogOptions) iter.Seq2[LogLine, error] {
	query := inNamespace(namespace)
	query.Set("tail", strconv.Itoa(options.Tail))
	query.Set("pod", options.Pod)
	query.Set("follow", strconv.FormatBool(options.Follow))
	for name, value := range map[string]string{
		"grep": options.Grep, "level": string(options.Level), "requestId": options.RequestID, "traceId": options.TraceID,
	} {
		if value != "" {
			query.Set(name, value)
		}
	}
	for name, moment := range map[string]time.Time{"since": options.Since, "until": options.Until} {
		if !moment.IsZero() {
			query.Set(name, moment.Format(time.RFC3339Nano))
		}
	}
	if function == "" {
		return stream[LogLine](ctx, c, "/v2/logs", query)
	}
	return stream[LogLine](ctx, c, KindFunction.Path()+"/"+url.PathEscape(function)+"/logs", query)
}

// Call is a request to a function.
type Call struct {
	// Method defaults to GET.
	Method string
	// Path is the escaped path and query that the function sees. It is empty or starts with "/" or "?".
	Path   string
	Header http.Header
	Body   io.Reader
}

// Invoke calls a function without a route, and returns its answer whatever the status.
func (c *Client) Invoke(ctx context.Context, namespace string, target Target, call Call) (*http.Response, error) {
	path := "/v2/invoke/" + url.PathEscape(namespace) + "/" + url.PathEscape(target.String()) + call.Path
	request, err := c.newRequest(ctx, call.Method, path, nil, call.Body)
	if err != nil {
		return nil, err
	}
	if call.Header != nil {
		request.Header = call.Header.Clone()
	}
	return c.roundTrip(request)
}

// FailureCause is why a call made by Invoke failed, such as a stack trace or a load
// error. It is "" if the function chose its status itself.
func FailureCause(response *http.Response) string {
	cause, _ := url.QueryUnescape(response.Header.Get(ErrorHeader))
	return cause
}

// WatchRequests yields the calls of a namespace's functions as they finish, until the
// connection ends. Under heavy traffic it leaves some out.
func (c *Client) WatchRequests(ctx context.Context, namespace string) iter.Seq2[Request, error] {
	return stream[Request](ctx, c, "/v2/requests", inNamespace(namespace))
}
