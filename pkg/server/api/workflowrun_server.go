package api

import (
	"context"
	"iter"
	"net/http"
)

// More headers that a step's function is sent.
const (
	// WorkflowRunNameHeader is the name by which events are sent to the run.
	WorkflowRunNameHeader = "X-Fission-Workflow-Run-Name"
	WorkflowStateHeader   = "X-Fission-Workflow-State"
	// WorkflowKeyHeader is the same for all attempts of one step, and differs for any other.
	WorkflowKeyHeader = "X-Fission-Workflow-Key"
)

// RunCounts counts the runs of one workflow, which may have been deleted.
type RunCounts struct {
	Namespace string `json:"namespace"`
	Workflow  string `json:"workflow"`
	// Unfinished includes Paused.
	Unfinished int `json:"unfinished"`
	Paused     int `json:"paused,omitempty"`
	Finished   int `json:"finished"`
	// Functions counts the unfinished runs by each function that their tasks name.
	Functions map[string]int `json:"functions,omitempty"`
}

// SavedRun is a run with all that another installation needs to show it and to go on with it.
type SavedRun struct {
	Namespace string   `json:"namespace"`
	Name      string   `json:"name"`
	Workflow  string   `json:"workflow"`
	Phase     RunPhase `json:"phase"`
	// Journal is the server's own, and has a version. It is text, so that no encoder rewrites the documents in it.
	Journal string `json:"journal"`
}

// CountRuns counts the runs of a namespace, or of all if it is "".
func (c *Client) CountRuns(ctx context.Context, namespace string) (counts []RunCounts, err error) {
	err = c.call(ctx, http.MethodGet, RunsPath+"/-/counts", inNamespace(namespace), nil, &counts)
	return counts, err
}

// ResumeRuns lets the paused runs of a namespace go on.
func (c *Client) ResumeRuns(ctx context.Context, namespace string) error {
	return c.call(ctx, http.MethodPost, RunsPath+"/-/resume", inNamespace(namespace), nil, nil)
}

// DiscardRuns deletes the runs of one namespace that match, even those that have not finished, and counts them.
func (c *Client) DiscardRuns(ctx context.Context, filter RunFilter) (int, error) {
	query := inNamespace(filter.Namespace)
	query.Set("workflow", filter.Workflow)
	for _, phase := range filter.Phases {
		query.Add("phase", string(phase))
	}
	var affected Affected
	err := c.call(ctx, http.MethodPost, RunsPath+"/-/discard", query, nil, &affected)
	return affected.Count, err
}

// ExportRuns yields the runs of a namespace, or of all if it is "", oldest first.
func (c *Client) ExportRuns(ctx context.Context, namespace string) iter.Seq2[SavedRun, error] {
	return stream[SavedRun](ctx, c, RunsPath+"/-/records", inNamespace(namespace))
}

// ImportRuns stores runs that were exported, and counts those that were new. One that is already there is left as it
// is, so an import can be repeated. The unfinished ones wait for ResumeRuns.
func (c *Client) ImportRuns(ctx context.Context, runs iter.Seq2[SavedRun, error]) (int, error) {
	size := func(run SavedRun) int { return len(run.Journal) }
	return importInBatches(ctx, c, RunsPath+"/-/records", nil, runs, size)
}
