package api

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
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

// Rollout says when a change may move the traffic of some functions. Any new version must pass its check first.
type Rollout struct {
	// Functions are tried again even if the change leaves them as they were.
	Functions []Reference `json:"functions"`
	// Check becomes the check of each of the functions. DefaultCheck removes theirs, and "" keeps it.
	Check string `json:"check,omitempty"`
	// Force moves the traffic even if the new version fails.
	Force bool `json:"force,omitempty"`
	// Together stores a change of what is serving only once all the functions have been built and have passed.
	Together bool `json:"together,omitempty"`
	// Strict, with Together, does not store a change of a function that would go on lacking an object such as a Secret.
	// The change would take the place of the last good version untried.
	Strict bool `json:"strict,omitempty"`
	// Quick does not wait to see that an app stays up, and takes back no version that crashes later.
	Quick bool `json:"quick,omitempty"`
	// Rollback goes back to versions that have been released before, so their release commands do not run.
	Rollback bool `json:"rollback,omitempty"`
	// Digests are those of the change's Result. They let AwaitChange tell that change from a later one.
	Digests map[string]string `json:"digests,omitempty"`
}

// DefaultCheck stands for no check of the function's own.
const DefaultCheck = "default"

// Validate refuses a check that is no path.
func (r Rollout) Validate() error {
	if r.Check != "" && r.Check != DefaultCheck && !isCheckPath(r.Check) {
		return fmt.Errorf("a check is a path such as /healthz, or %q, not %q", DefaultCheck, r.Check)
	}
	return nil
}

func isCheckPath(path string) bool {
	_, err := url.ParseRequestURI(path)
	return err == nil && path[0] == '/' && !strings.ContainsAny(path, " #")
}

// SetCheck gives a function the rollout's check, if there is one.
func (r Rollout) SetCheck(spec *FunctionSpec) {
	if r.Check == DefaultCheck {
		spec.Check = ""
	} else if r.Check != "" {
		spec.Check = r.Check
	}
}

// The reasons of a RolloutFailure, and of a function's conditions, that programs tell apart.
const (
	ReasonBuilding    = "Building"
	ReasonBuildFailed = "BuildFailed"
	ReasonStartFailed = "StartFailed"
	ReasonCheckFailed = "CheckFailed"
	ReasonCrashLoop   = "CrashLoop"
	ReasonSuperseded  = "Superseded"
	// ReasonReleaseFailed is for a release command, and ReasonDataInUse for a task that holds the function's data.
	ReasonReleaseFailed = "ReleaseFailed"
	ReasonDataInUse     = "DataInUse"
)

// RolloutFailure is a function whose latest change does not work.
type RolloutFailure struct {
	Function Reference `json:"function"`
	Reason   string    `json:"reason"`
	Message  string    `json:"message"`
	// Kept is set if the last good version goes on serving, and Revision is that version's, if known.
	Kept     bool `json:"kept,omitempty"`
	Revision int  `json:"revision,omitempty"`
}

// Superseded is the failure of a change that another has overtaken.
func Superseded(function Reference) RolloutFailure {
	return RolloutFailure{
		Function: function, Reason: ReasonSuperseded, Message: "it was superseded by another that was made at the same time",
	}
}

// AwaitsObject reports whether the function replaces nothing, and only lacks an object such as a Secret.
func (f RolloutFailure) AwaitsObject() bool { return !f.Kept && strings.HasSuffix(f.Reason, "Missing") }

func (f RolloutFailure) Error() string {
	state := "does not work"
	switch {
	case f.Reason == ReasonSuperseded:
		state = "may not have this change"
	case f.Kept && f.Revision > 0:
		state = fmt.Sprintf("still serves revision %d", f.Revision)
	case f.Kept:
		state = "still serves its last good version"
	}
	return fmt.Sprintf("function %q %s (%s): %s", f.Function.Name, state, f.Reason, strings.TrimSpace(f.Message))
}

// AwaitRollout returns once the latest change of each function has loaded and every router serves it,
// or it has failed. It waits for builds, and starts the functions that have never loaded.
func (c *Client) AwaitRollout(ctx context.Context, functions []Reference) ([]RolloutFailure, error) {
	return c.AwaitChange(ctx, Rollout{Functions: functions}, nil)
}

// AwaitChange is AwaitRollout for one change. A function that no longer has its digest fails as superseded.
// Follow, which may be nil, hears the output of release commands.
func (c *Client) AwaitChange(
	ctx context.Context, rollout Rollout, follow func(BuildProgress),
) ([]RolloutFailure, error) {
	text, err := json.Marshal(rollout)
	if err != nil {
		return nil, err
	}
	query := url.Values{"follow": {strconv.FormatBool(follow != nil)}}
	body, err := c.open(ctx, http.MethodPost, "/v2/rollouts", query, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return ReadFailures(body, follow)
}

// ReadFailures reads a list of failures. Where there was news before it, the answer has the form of a change's.
func ReadFailures(body io.Reader, follow func(BuildProgress)) (failures []RolloutFailure, err error) {
	answer := bufio.NewReader(body)
	if first, _ := answer.Peek(1); string(first) == "{" {
		result, err := readResult(answer, follow)
		return result.Failures, err
	}
	err = json.NewDecoder(answer).Decode(&failures)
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
