// Package rollout decides which version of a function serves. It is a state machine with no I/O and no clock:
// the executor tells Next what has happened, and then does what the new state asks for.
//
// A candidate goes through the phases in their order, and serves once it has passed the last:
//
//	Idle → Pending → [Staging → Yielding → Draining] → [Releasing] → Starting → Settling → Checking → Passed
//	  → (serves) Probation → Stable
//
// The first brackets are for a version that keeps data, which no other may hold then, and the second for one with
// a release command. A failure in any phase gives the version a verdict, and what served goes on serving.
package rollout

import (
	"fmt"
	"time"

	"fission.local/fission/pkg/server/api"
)

const (
	// MinReady is how long a new version of an app must stay up: before it is checked or, where requests would
	// wait for that, after the switch.
	MinReady = time.Second
	// MinWorking is the same for a worker. No port says when one has loaded, so this must outlast its loading.
	MinWorking = 3 * time.Second
	// ProbationTime is how long after a switch the new version is taken back if it crashes MaxCrashes times.
	ProbationTime = time.Minute
	// MaxCrashes counts instances that follow one another, so losing several at once is one crash.
	MaxCrashes = 3

	// maxFallbacks bounds what a run of quick changes keeps in memory.
	maxFallbacks = 8
	// maxForcedWait bounds how long the old version serves while a forced one loads.
	maxForcedWait = 30 * time.Second
	// retryAfter is when a version is tried again whose failure no command has heard of.
	retryAfter = 5 * time.Minute
	// retryWithheldAfter is the same for any failure while nothing serves.
	retryWithheldAfter = 10 * time.Second
)

// State is one function's rollout. The zero value is that of a function that has no version.
type State struct {
	Wanted

	// Serving is the version that requests go to, or "".
	Serving string
	Health  Health
	// StartFailure is why the serving version last failed to start, until an instance of it does.
	StartFailure *Cause
	// checked is the check that the serving version has passed for the last command, or else checkFailure may be why not.
	checked      string
	checkFailure *Cause

	// Fallbacks are the versions to go back to during probation, the latest first.
	Fallbacks           []string
	Crashes             int
	switched, lastCrash time.Time
	crashCause          string
	// unsettled is set until a version that has skipped Settling has stayed up. Until then one crash takes it back.
	unsettled bool
	// settling is how long that is.
	settling time.Duration

	Phase     Phase
	Candidate Version
	// Began is when the candidate left Pending, and Attempt counts the times that one has.
	Began   time.Time
	Attempt int
	// loading is when it reached Starting, and readyAt when its instance was first seen.
	loading, readyAt time.Time
	// released is the last Release whose command has succeeded, until a command asks for another try.
	released string

	Request Request
	// Verdicts are by version. Next never changes a map that it was given.
	Verdicts map[string]Verdict
	// LastRejection is another pointer after each rejection.
	LastRejection *Cause
}

// Phase is how far the candidate has come.
type Phase int

const (
	// Idle has no candidate.
	Idle Phase = iota
	// Pending waits for a call, or for its turn in a command.
	Pending
	// Staging needs the candidate's files put beside the data.
	Staging
	// Yielding waits for the tasks and workers of other versions to end. Requests are still served.
	Yielding
	// Draining holds the requests, and waits for the instances of other versions to end.
	Draining
	// Releasing needs a run of the release command.
	Releasing
	// Starting needs an instance of the candidate, which gets no requests.
	Starting
	// Settling waits to see that the instance stays up.
	Settling
	// Checking needs a request to the instance.
	Checking
	// Passed waits for the proposed change to be stored.
	Passed
)

// Health is what is known of the serving version.
type Health int

const (
	// None has no version, and serves the next without trying it first.
	None Health = iota
	// Withheld has no version, and serves only one that passes.
	Withheld
	// Untried has never been started.
	Untried
	// Broken has never started, and has failed to.
	Broken
	// Probation has passed, and is taken back if it keeps crashing.
	Probation
	// Stable has started, and stays.
	Stable
)

// Wanted is the versions that could serve, in order of preference. Each may be the zero value.
type Wanted struct {
	// Proposed is that of a change which is stored only if it passes.
	Proposed Version
	// Latest is what the store asks for.
	Latest Version
	// Refreshed is the serving code with a Secret, ConfigMap or environment that has changed since. It lets
	// a new password reach a function whose latest version has failed.
	Refreshed Version
}

// Version is all that an instance is loaded with, and what is demanded of it.
type Version struct {
	// ID is "" if the version cannot be loaded as things stand, and Blocked then says why.
	ID      string
	Blocked *Cause
	// Check is the path of the function's own check.
	Check string
	// App must stay up, and answer a request even if it has no check of its own.
	App bool
	// Exclusive keeps data, and so never runs beside another version.
	Exclusive bool
	// Background serves no requests. It counts as running while its workers are.
	Background bool
	// Release is set if a release command must run first. Versions that differ only in their Secrets share it.
	Release string
}

// Building reports whether the version waits for a build.
func (v Version) Building() bool { return v.Blocked != nil && v.Blocked.Reason == api.ReasonBuilding }

// Unbuilt reports whether the version waits for a build, or its build has failed.
func (v Version) Unbuilt() bool {
	return v.Building() || v.Blocked != nil && v.Blocked.Reason == api.ReasonBuildFailed
}

// Cause is the reason and message of a condition.
type Cause struct{ Reason, Message string }

// Causef formats a cause's message.
func Causef(reason, format string, args ...any) *Cause {
	return &Cause{reason, fmt.Sprintf(format, args...)}
}

// Verdict keeps a version from serving until it passes, or is forced.
type Verdict struct {
	Cause
	// RetryAt is when a call may have it tried again. If it is zero, only a command does.
	RetryAt time.Time
	// Inherited is set for the verdict of the same code with other data. This version itself has not been tried.
	Inherited bool
	// Check is one that was stored with the verdict, and applies while the function has none.
	Check string
}

// Request is what commands are waiting for. It ends once there is nothing more to try.
type Request struct {
	Level        Level
	Force, Quick bool
	// Rollback is to a version whose release command must not run. Undoing is set until that version is known.
	Rollback, undoing bool
	// Admitted is set once it is the function's turn.
	Admitted bool
	recheck  bool
	failed   string // The version that has had its try.
}

// Level is how much a command asks. Each includes those before it.
type Level int

const (
	// Unasked leaves a new version to the next call.
	Unasked Level = iota
	// TryNew tries a new version although the function is idle.
	TryNew
	// Verify also starts a serving version that is untried.
	Verify
	// Retry also tries again what has failed.
	Retry
)

// UpToDate reports whether the latest version serves.
func (s *State) UpToDate() bool { return s.Serving != "" && s.Serving == s.Latest.ID }

// Loaded reports whether an instance of the serving version has ever started.
func (s *State) Loaded() bool { return s.Health == Probation || s.Health == Stable }

// HasFallback reports whether the serving version is worth keeping when a new one fails.
func (s *State) HasFallback() bool { return s.Loaded() || s.Health == Untried }

// Attempting reports whether the candidate is being started or checked.
func (s *State) Attempting() bool { return s.Phase > Pending && s.Phase < Passed }

// Displacing reports whether the candidate needs the data that other versions may hold.
func (s *State) Displacing() bool {
	return s.Phase > Pending && s.Candidate.Exclusive && s.Candidate.ID != s.Serving
}

// Holding reports whether requests must wait for the candidate, as no other version may run.
func (s *State) Holding() bool { return s.Displacing() && s.Phase >= Draining }

// Proposing reports whether the function is part of a change that is not stored yet.
func (s *State) Proposing() bool { return s.Proposed != Version{} }

// NeedsInstance reports whether the serving version must run although nobody calls it: to be checked, or to show
// whether it stays up.
func (s *State) NeedsInstance() bool {
	return s.Attempting() && s.Candidate.ID == s.Serving || s.Health == Probation && (s.Crashes > 0 || s.unsettled)
}

// Failure is why a version does not work. It is nil if it works, or is yet to be built or tried.
func (s *State) Failure(v Version) *Cause {
	verdict, rejected := s.Verdicts[v.ID]
	switch {
	case v.Building():
		return nil
	case v.ID == "":
		return v.Blocked
	case rejected:
		return &verdict.Cause
	case v.ID != s.Serving:
		return nil
	case s.Health == Broken:
		return s.StartFailure
	}
	return s.checkFailure
}
