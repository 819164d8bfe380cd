package rollout

import (
	"time"

	"fission.local/fission/pkg/server/api"
)

// Event is something that has happened to a function.
type Event interface {
	apply(s *State, now time.Time)
}

// Next is the only way from one state to another. Observed moves the rollout on, so one follows any other event.
func Next(s State, event Event, now time.Time) State {
	event.apply(&s, now)
	return s
}

// Observed is a look at the store and at the function's instances.
type Observed struct {
	Wanted
	// Stale is set while the store has a change that Wanted does not show yet.
	Stale bool
	// Running has the versions of the instances that are ready.
	Running []string
	// Working has the versions of the tasks and workers that may hold the function's data, and Holding those of the
	// instances, ready or not.
	Working, Holding []string
	// InUse is set if the function has calls or instances, or must keep some.
	InUse bool
	// Fallbacks are the state's, by the IDs that they have now. That of one which has lost a Secret is "".
	Fallbacks []string
}

// Requested is a command that concerns the function.
type Requested struct {
	Level        Level
	Force, Quick bool
	Rollback     bool
	// Recheck is for a command that gives a check, which a version that serves already is then put to.
	Recheck bool
}

func (e Requested) apply(s *State, _ time.Time) {
	r := &s.Request
	r.Level = max(r.Level, e.Level)
	switch e.Level {
	case Retry:
		r.Force, r.Quick, r.failed = e.Force, e.Quick, ""
		r.recheck, s.checkFailure = e.Recheck, nil
		r.Rollback, r.undoing = e.Rollback, e.Rollback
		s.checked = ""
		if s.Phase != Passed { // Otherwise this is the storing of a proposal, whose command has just run.
			s.released = ""
		}
	case TryNew:
		r.Force, r.Rollback = false, false // They were given for another change.
	}
}

// Admitted gives a requested function its turn.
type Admitted struct{}

func (Admitted) apply(s *State, _ time.Time) { s.Request.Admitted = true }

// Withdrawn ends a proposal, and with it the right to try again what has failed.
type Withdrawn struct{}

func (Withdrawn) apply(s *State, _ time.Time) {
	s.Request = Request{Level: TryNew}
}

// Staged says that the candidate's files are in place. A failure is a StartFailed.
type Staged struct{}

func (Staged) apply(s *State, _ time.Time) {
	if s.Phase == Staging {
		s.Phase = Yielding
	}
}

// Released is the result of the command that Releasing needs.
type Released struct {
	// Failure is nil if the command has succeeded.
	Failure *Cause
}

func (e Released) apply(s *State, now time.Time) {
	switch {
	case s.Phase != Releasing:
	case e.Failure != nil:
		s.fail(s.Candidate.ID, e.Failure, now)
	default:
		s.released = s.Candidate.Release
		s.Phase, s.loading = Starting, now
	}
}

// Started is an instance that has become ready.
type Started struct{ Version string }

func (e Started) apply(s *State, _ time.Time) {
	if e.Version == s.Serving {
		s.StartFailure = nil
		if !s.Loaded() {
			s.watch(s.Fallbacks)
		}
	}
}

// StartFailed is an instance that could not start.
type StartFailed struct {
	Version string
	Cause   *Cause
}

func (e StartFailed) apply(s *State, now time.Time) {
	if e.Version == s.Serving {
		s.StartFailure = e.Cause
		if s.Health == Untried {
			s.Health = Broken
		} else if s.Crashes > 0 || s.unsettled { // A failed start alone may be the cluster's fault.
			s.crashed(e.Cause.Message, now)
		}
	}
	s.fail(e.Version, e.Cause, now)
}

// Died is the end of an instance that nobody had stopped.
type Died struct {
	Version string
	Cause   *Cause
	Started time.Time
	// Worker is set for one of a Background version. It counts only until that has settled.
	Worker bool
}

func (e Died) apply(s *State, now time.Time) {
	if e.Version != s.Serving {
		s.fail(e.Version, e.Cause, now)
	} else if !e.Started.Before(s.lastCrash) && (s.unsettled || !e.Worker) {
		s.crashed(e.Cause.Message, now)
	}
}

// Checked is the result of the request that Checking needs.
type Checked struct {
	// Failure is nil if the candidate has passed.
	Failure *Cause
}

func (e Checked) apply(s *State, now time.Time) {
	switch {
	case s.Phase != Checking:
	case e.Failure != nil:
		s.fail(s.Candidate.ID, e.Failure, now)
	case s.Candidate.ID == s.Serving:
		s.checked = s.Candidate.Check
		s.endAttempt()
	default:
		s.Phase = Passed
	}
}

// Replaced imposes the serving version: that which was stored before a restart, or what is left of it
// without a Secret that was deleted.
type Replaced struct {
	Version      string
	Health       Health
	StartFailure *Cause
}

func (e Replaced) apply(s *State, _ time.Time) {
	s.serve(e.Version, e.Health)
	s.StartFailure = e.StartFailure
}

// Recalled is a verdict that was stored before a restart, or that a version inherits.
type Recalled struct {
	Version string
	Verdict Verdict
}

func (e Recalled) apply(s *State, now time.Time) {
	if e.Version == "" || e.Version == s.Serving {
		return
	}
	if s.Health == Withheld && e.Verdict.Reason != api.ReasonReleaseFailed && !e.Verdict.Inherited {
		e.Verdict.RetryAt = now.Add(retryWithheldAfter)
	}
	s.setVerdict(e.Version, e.Verdict)
}

// Deleted forgets a function's past. The request stays, as it may be for a new function of the same name.
type Deleted struct{}

func (Deleted) apply(s *State, _ time.Time) { *s = State{Request: s.Request, Attempt: s.Attempt} }
