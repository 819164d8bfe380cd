package api

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
)

// CallsPath is the collection of asynchronous calls in the controller's REST API.
const CallsPath = "/v2/calls"

// CallFilter selects asynchronous calls. An empty field matches all.
type CallFilter struct {
	// ID selects one call, whatever the other fields say.
	ID                           string
	Namespace, Function, Trigger string
	Timer                        string
	States                       []CallState
}

func (f CallFilter) query() url.Values {
	query := url.Values{"id": {f.ID}, "namespace": {f.Namespace}, "function": {f.Function}, "trigger": {f.Trigger}}
	query.Set("timer", f.Timer)
	for _, state := range f.States {
		query.Add("state", string(state))
	}
	return query
}

// ListCalls returns the calls that match, oldest first. A limit other than 0 keeps only that many of the newest.
func (c *Client) ListCalls(ctx context.Context, filter CallFilter, limit int) (calls []AsyncCall, err error) {
	query := filter.query()
	query.Set("limit", strconv.Itoa(limit))
	err = c.call(ctx, http.MethodGet, CallsPath, query, nil, &calls)
	return calls, err
}

// GetCall returns a call with its request and result.
func (c *Client) GetCall(ctx context.Context, id string) (call AsyncCall, err error) {
	err = c.call(ctx, http.MethodGet, CallsPath+"/"+url.PathEscape(id), nil, nil, &call)
	return call, err
}

// CountCalls leaves out the functions and triggers that have no unfinished or failed call.
func (c *Client) CountCalls(ctx context.Context, namespace string) (counts []CallCounts, err error) {
	err = c.call(ctx, http.MethodGet, CallsPath+"/counts", inNamespace(namespace), nil, &counts)
	return counts, err
}

// CallAction is something to do to asynchronous calls.
type CallAction string

// The values of CallAction.
const (
	// RetryCalls gives failed and cancelled calls new attempts and a new age, and makes
	// waiting and paused ones due.
	RetryCalls CallAction = "retry"
	// CancelCalls ends unfinished calls.
	CancelCalls CallAction = "cancel"
	// PurgeCalls deletes finished calls.
	PurgeCalls CallAction = "purge"
	// ResumeCalls lets paused calls run, with a new age. One that is delayed still waits for its time.
	ResumeCalls CallAction = "resume"
)

// Affected is the answer to a request that acts on several things.
type Affected struct {
	Count int `json:"count"`
}

// ChangeCalls applies an action to the calls that match and whose state allows it, and counts them.
// For an ID, a state that does not allow it is a conflict.
func (c *Client) ChangeCalls(ctx context.Context, action CallAction, filter CallFilter) (int, error) {
	var affected Affected
	err := c.call(ctx, http.MethodPost, CallsPath+"/"+string(action), filter.query(), nil, &affected)
	return affected.Count, err
}

// ExportCalls yields the unfinished and failed calls of some namespaces, or of all if none is named, oldest first.
// The headers that hold credentials, such as Authorization, Cookie and X-API-Key, come only if asked for.
func (c *Client) ExportCalls(ctx context.Context, namespaces []string, credentials bool) iter.Seq2[SavedCall, error] {
	query := url.Values{"namespace": namespaces, "credentials": {strconv.FormatBool(credentials)}}
	return stream[SavedCall](ctx, c, CallsPath+"/export", query)
}

// ImportCalls stores calls that were exported, and counts those that were new. One whose id is already there is left
// as it is, so an import can be repeated. With paused set, the waiting calls wait for ResumeCalls.
func (c *Client) ImportCalls(ctx context.Context, calls iter.Seq2[SavedCall, error], paused bool) (int, error) {
	query := url.Values{"paused": {strconv.FormatBool(paused)}}
	return importInBatches(ctx, c, CallsPath+"/import", query, calls, func(call SavedCall) int { return len(call.HTTP) })
}

// importInBatches posts records to a path, and adds up those that it says were new.
func importInBatches[T any](
	ctx context.Context, c *Client, path string, query url.Values, records iter.Seq2[T, error], sizeOf func(T) int,
) (int, error) {
	const batchRecords, batchBytes = 1000, 4 << 20
	var batch []T
	var added, size int
	send := func() error {
		var affected Affected
		err := c.call(ctx, http.MethodPost, path, query, batch, &affected)
		added += affected.Count
		batch, size = nil, 0
		return err
	}
	for record, err := range records {
		if err != nil {
			return added, err
		}
		batch = append(batch, record)
		size += sizeOf(record)
		if len(batch) < batchRecords && size < batchBytes {
			continue
		}
		if err := send(); err != nil {
			return added, err
		}
	}
	if len(batch) == 0 {
		return added, nil
	}
	err := send()
	return added, err
}

// ReplayTopic gives each failed message to the trigger that failed on it, as an asynchronous call, and counts them.
// It covers the triggers that read from the topic or have it as their error topic, or only the one that is named.
func (c *Client) ReplayTopic(ctx context.Context, topic TopicRef) (int, error) {
	var affected Affected
	err := c.call(ctx, http.MethodPost, topic.path()+"/replay", topic.query(), nil, &affected)
	return affected.Count, err
}
