package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// Annotations that the executor keeps on revisions.
const (
	// ServingAnnotation marks the revision that serves in place of a later change, and holds
	// what it takes to go on so after a restart or a restore. It never holds a Secret's values.
	ServingAnnotation = "fission.io/serving"
	// FailedAnnotation marks a revision that was kept from serving, and holds the reason.
	FailedAnnotation = "fission.io/failed"
)

// ConditionUpToDate says whether a function's latest change is what serves, and if not, why.
const ConditionUpToDate = "UpToDate"

// RolloutStatus says which version of a function serves.
type RolloutStatus struct {
	// ServingRevision is the revision that requests go to.
	ServingRevision int `json:"servingRevision,omitempty"`
	// ServingVersion is the digest of what serves, once that has loaded.
	ServingVersion string `json:"servingVersion,omitempty"`
	// FailedVersion is the digest of the latest change, if that has failed.
	FailedVersion string `json:"failedVersion,omitempty"`
}

// Rollout says when a change may move the traffic of some functions. Any new version must load first.
type Rollout struct {
	// Functions are tried again even if the change leaves them as they were.
	Functions []Reference `json:"functions"`
	// Check is a path, with or without a query, at which the new version must answer a GET with 2xx.
	Check string `json:"check,omitempty"`
	// Force moves the traffic even if the new version fails.
	Force bool `json:"force,omitempty"`
	// Together moves none of the functions until all have loaded.
	Together bool `json:"together,omitempty"`
}

// Validate refuses a check that is no path.
func (r Rollout) Validate() error {
	_, err := url.ParseRequestURI(r.Check)
	if r.Check != "" && (err != nil || r.Check[0] != '/' || strings.ContainsAny(r.Check, " #")) {
		return fmt.Errorf("a check is a path such as /healthz, not %q", r.Check)
	}
	return nil
}

// RolloutFailure is a function whose latest change does not work.
type RolloutFailure struct {
	Function Reference `json:"function"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	// Kept is set if the last good version goes on serving, and Revision is that version's, if known.
	Kept     bool `json:"kept,omitempty"`
	Revision int  `json:"revision,omitempty"`
}

func (f RolloutFailure) Error() string {
	state := "does not work"
	if f.Kept && f.Revision > 0 {
		state = fmt.Sprintf("still serves revision %d", f.Revision)
	} else if f.Kept {
		state = "still serves its last good version"
	}
	return fmt.Sprintf("function %q %s (%s): %s", f.Function.Name, state, f.Reason, strings.TrimSpace(f.Message))
}

// AwaitRollout returns once the latest change of each function has loaded and every router serves it,
// or it has failed. It waits for builds, and starts the functions that have never loaded.
func (c *Client) AwaitRollout(ctx context.Context, functions []Reference) (failures []RolloutFailure, err error) {
	err = c.call(ctx, http.MethodPost, "/v2/rollouts", nil, Rollout{Functions: functions}, &failures)
	return failures, err
}

// addCopies links the copies of Secrets and ConfigMaps that a serving revision reads in place of the changed ones.
func (l *linkList) addCopies(revision *FunctionRevision) {
	var serving struct {
		Copies []struct {
			Kind Kind
			Copy string
		}
	}
	_ = json.Unmarshal([]byte(revision.Annotations[ServingAnnotation]), &serving) // Most revisions have none.
	for _, c := range serving.Copies {
		if c.Kind == KindSecret || c.Kind == KindConfigMap {
			l.add("metadata.annotations", c.Kind, Reference{Name: c.Copy})
		}
	}
}
