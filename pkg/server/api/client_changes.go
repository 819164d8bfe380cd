package api

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Action is what a Write does to its object.
type Action string

// The values of Action.
const (
	Create Action = "create"
	// Update needs the stored resourceVersion, or none to replace whatever is stored.
	Update Action = "update"
	// Delete needs only the object's namespace and name, and succeeds if the object is gone already.
	Delete Action = "delete"
)

// Write is one part of a change.
type Write struct {
	Action Action
	Object Object
}

type encodedWrite[T any] struct {
	Action Action `json:"action"`
	Kind   Kind   `json:"kind"`
	Object T      `json:"object"`
}

// MarshalJSON adds the object's kind.
func (w Write) MarshalJSON() ([]byte, error) {
	return json.Marshal(encodedWrite[Object]{w.Action, KindOf(w.Object), w.Object})
}

// UnmarshalJSON refuses an unknown action or kind.
func (w *Write) UnmarshalJSON(text []byte) error {
	var encoded encodedWrite[json.RawMessage]
	if err := json.Unmarshal(text, &encoded); err != nil {
		return err
	}
	if !slices.Contains([]Action{Create, Update, Delete}, encoded.Action) || !slices.Contains(Kinds(), encoded.Kind) {
		return fmt.Errorf("unknown action %q or kind %q", encoded.Action, encoded.Kind)
	}
	w.Action, w.Object = encoded.Action, encoded.Kind.New()
	return json.Unmarshal(encoded.Object, w.Object)
}

// Outcome is what the controller says about one Write.
type Outcome struct {
	// Refusal is set if this write keeps the change from being stored.
	Refusal *metav1.Status `json:"refusal,omitempty"`
	// Overlaps lists the routes that serve the same requests, if that is why a route is refused.
	Overlaps []Reference `json:"overlaps,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
}

// Err is the refusal as an error, or nil.
func (o Outcome) Err() error {
	if o.Refusal == nil {
		return nil
	}
	return &apierrors.StatusError{ErrStatus: *o.Refusal}
}

// Apply makes several writes as one change: all are stored or none, and requests meet all or none.
// Each is checked against the state that the change ends in. Apply returns an outcome for each write,
// also beside the error of a refusal, and does not pass their warnings to Warn.
func (c *Client) Apply(ctx context.Context, writes []Write, options ...WriteOption) ([]Outcome, error) {
	return c.ApplyRollout(ctx, writes, Rollout{}, options...)
}

// ApplyRollout is Apply that leaves the rollout's functions to AwaitRollout. Like any write, it waits
// for the other functions that it changes, and fails, with the change stored, if one of those does not load.
func (c *Client) ApplyRollout(
	ctx context.Context, writes []Write, rollout Rollout, options ...WriteOption,
) ([]Outcome, error) {
	result, err := c.Submit(ctx, ChangeSet{Writes: writes, Rollout: rollout}, options...)
	return result.Outcomes, err
}

// ChangeSet is several writes that take effect as one.
type ChangeSet struct {
	Writes  []Write `json:"writes"`
	Rollout Rollout `json:"rollout"`
	// Follow, if set, hears of the builds and release commands that run before the change is stored.
	Follow func(BuildProgress) `json:"-"`
}

// BuildProgress is news of one package's build, or of one function's release command.
type BuildProgress struct {
	// Release names the function, in place of a Package. Its Output is whole lines, and it has no Status.
	Release Reference `json:"release,omitzero"`

	Package Reference   `json:"package"`
	Status  BuildStatus `json:"status"`
	// Output goes on from that of the last news.
	Output string `json:"output,omitempty"`
}

// Result is the controller's answer to a ChangeSet.
type Result struct {
	Outcomes []Outcome `json:"outcomes"`
	// Digests identify what the change has made of the rollout's functions.
	Digests map[string]string `json:"digests,omitempty"`
	// Failures are the functions that kept a change from being stored.
	Failures []RolloutFailure `json:"failures,omitempty"`
}

// Submit is ApplyRollout with the whole answer, which it also returns beside an error.
func (c *Client) Submit(ctx context.Context, change ChangeSet, options ...WriteOption) (Result, error) {
	body, err := json.Marshal(change)
	if err != nil {
		return Result{}, err
	}
	query := writeQuery("", options)
	if change.Follow != nil {
		query.Set("follow", "true")
	}
	request, err := c.newRequest(ctx, http.MethodPost, "/v2/changes", query, bytes.NewReader(body))
	if err != nil {
		return Result{}, err
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return Result{}, err
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return readResult(response.Body, change.Follow)
	}
	if body, err = io.ReadAll(response.Body); err != nil {
		return Result{}, err
	}
	var result Result
	_ = json.Unmarshal(body, &result) // Only the controller's own refusals have one.
	return result, statusError(response, body)
}

// readResult passes on the news of builds until the answer comes. Its status is inside it, as the header has gone.
func readResult(body io.Reader, follow func(BuildProgress)) (Result, error) {
	for decoder := json.NewDecoder(body); ; {
		var line struct {
			metav1.Status
			Result
			Build *BuildProgress `json:"build"`
		}
		switch err := decoder.Decode(&line); {
		case err != nil:
			return Result{}, fmt.Errorf("the server's answer broke off: %w", err)
		case line.Build != nil && follow != nil:
			follow(*line.Build)
		case line.Code >= http.StatusMultipleChoices:
			return line.Result, &apierrors.StatusError{ErrStatus: line.Status}
		default:
			return line.Result, nil
		}
	}
}
