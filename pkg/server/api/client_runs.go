package api

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

// RunsPath is the collection of workflow runs in the controller's REST API.
const RunsPath = "/v2/runs"

// RunFilter selects runs. An empty field matches all.
type RunFilter struct {
	Namespace, Workflow string
	Phases              []RunPhase
}

func runPath(name string) string { return RunsPath + "/" + url.PathEscape(name) }

func (c *Client) callRun(ctx context.Context, method, path string, query url.Values, in any) (*WorkflowRun, error) {
	run := &WorkflowRun{}
	if err := c.call(ctx, method, path, query, in, run); err != nil {
		return nil, err
	}
	return run, nil
}

// StartRun returns once the run is on disk. If one of that name is there, it is returned with Status.Repeated.
func (c *Client) StartRun(ctx context.Context, run *WorkflowRun) (*WorkflowRun, error) {
	return c.callRun(ctx, http.MethodPost, RunsPath, inNamespace(run.Namespace), run)
}

// GetRun returns a run with its steps.
func (c *Client) GetRun(ctx context.Context, namespace, name string) (*WorkflowRun, error) {
	return c.callRun(ctx, http.MethodGet, runPath(name), inNamespace(namespace), nil)
}

// AwaitRun returns a run once it has finished.
func (c *Client) AwaitRun(ctx context.Context, namespace, name string) (*WorkflowRun, error) {
	query := url.Values{"namespace": {namespace}, "wait": {"25s"}}
	for {
		run, err := c.callRun(ctx, http.MethodGet, runPath(name), query, nil)
		if err != nil || run.Status.Phase.Finished() {
			return run, err
		}
	}
}

// ListRuns returns the runs that match, oldest first. A limit other than 0 keeps only that many of the newest.
func (c *Client) ListRuns(ctx context.Context, filter RunFilter, limit int) (runs []*WorkflowRun, err error) {
	query := url.Values{"namespace": {filter.Namespace}, "workflow": {filter.Workflow}, "limit": {strconv.Itoa(limit)}}
	for _, phase := range filter.Phases {
		query.Add("phase", string(phase))
	}
	err = c.call(ctx, http.MethodGet, RunsPath, query, nil, &runs)
	return runs, err
}

// RunHistory yields a run's events so far, with their inputs and outputs if payloads is set.
func (c *Client) RunHistory(ctx context.Context, namespace, name string, payloads bool) iter.Seq2[RunEvent, error] {
	query := url.Values{"namespace": {namespace}, "io": {strconv.FormatBool(payloads)}}
	return stream[RunEvent](ctx, c, runPath(name)+"/history", query)
}

// CancelRun ends a run, and returns it. One that has finished stays as it is.
func (c *Client) CancelRun(ctx context.Context, namespace, name string) (*WorkflowRun, error) {
	return c.callRun(ctx, http.MethodPost, runPath(name)+"/cancel", inNamespace(namespace), nil)
}

// RetryRun continues a failed run from the step that failed, on the latest revisions of its functions.
func (c *Client) RetryRun(ctx context.Context, namespace, name string) (*WorkflowRun, error) {
	return c.callRun(ctx, http.MethodPost, runPath(name)+"/retry", inNamespace(namespace), nil)
}

// SendEvent returns once the event is on disk. It is kept until the run waits for it.
func (c *Client) SendEvent(ctx context.Context, namespace, name, event string, data json.RawMessage) error {
	path := runPath(name) + "/events/" + url.PathEscape(event)
	return c.call(ctx, http.MethodPost, path, inNamespace(namespace), data, nil)
}

// DeleteRun removes a run with its history. One that has not finished is a conflict.
func (c *Client) DeleteRun(ctx context.Context, namespace, name string) error {
	return c.call(ctx, http.MethodDelete, runPath(name), inNamespace(namespace), nil, nil)
}
