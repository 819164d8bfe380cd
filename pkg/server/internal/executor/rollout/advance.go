package rollout

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
)

func (o Observed) apply(s *State, now time.Time) {
	s.Wanted = o.Wanted
	s.keepVerdicts(func(id string) bool { return id == s.Proposed.ID || id == s.Latest.ID || id == s.Refreshed.ID })
	s.setFallbacks(o.Fallbacks)
	s.judgeProbation(slices.Contains(o.Running, s.Serving), now)
	s.settle(slices.Contains(o.Running, s.Serving), now)
	if s.Request.Force && !o.Stale {
		s.force(now)
	}
	if s.Request.undoing && !o.Stale {
		s.released, s.Request.undoing = s.target().Release, false
	}
	s.serveFirst()
	if s.Serving != "" && !s.Loaded() && slices.Contains(o.Running, s.Serving) {
		s.watch(s.Fallbacks)
	}
	s.advance(o, now)
	if s.Phase == Idle && !o.Stale && !s.Proposing() && !s.Latest.Building() && !s.unsettled {
		s.Request = Request{}
	}
}

// advance takes the candidate through as many phases as it can pass now.
func (s *State) advance(o Observed, now time.Time) {
	next := s.next(now)
	if next.ID == "" {
		s.endAttempt()
		return
	}
	next.Check = cmp.Or(next.Check, s.Verdicts[next.ID].Check)
	if s.Phase == Idle || next != s.Candidate {
		s.Phase, s.Candidate = Pending, next
	}
	if s.Phase == Pending && (s.Request.Admitted || o.InUse && !s.Proposing()) {
		s.Phase, s.Began = Staging, now
		s.Attempt++
	}
	s.makeWay(o, now)
	ready := next.Background || slices.Contains(o.Running, next.ID)
	if s.Phase == Starting && ready {
		s.Phase, s.readyAt = Settling, now
	}
	if s.Phase == Settling {
		switch {
		case !ready: // It was evicted, which is no fault of the version.
			s.Phase = Starting
		case next.App && !s.Request.Quick && !s.settlesLater() && now.Sub(s.readyAt) < MinReady:
		case next.App || next.Check != "":
			s.Phase = Checking
		default:
			s.Phase = Passed
		}
	}
	if s.Phase == Passed && !s.Proposing() {
		s.promote(now)
	}
}

// makeWay passes the phases before Starting that the candidate has no need of, or whose wait is over.
func (s *State) makeWay(o Observed, now time.Time) {
	waitsFor := func(versions []string) bool {
		return s.Displacing() && slices.ContainsFunc(versions, func(id string) bool { return id != s.Candidate.ID })
	}
	if s.Phase == Staging && !s.Displacing() {
		s.Phase = Yielding
	}
	if s.Phase == Yielding && !waitsFor(o.Working) {
		s.Phase = Draining
	}
	if s.Phase == Draining && !waitsFor(o.Working) && !waitsFor(o.Holding) {
		s.Phase = Releasing
	}
	if release := s.Candidate.Release; s.Phase == Releasing && (release == "" || release == s.released) {
		s.Phase, s.loading = Starting, now
	}
}

// settlesLater reports whether the candidate shows only after the switch that it stays up. Requests are waiting for
// it, or it has nothing but workers, which do not run before.
func (s *State) settlesLater() bool {
	candidate := s.Candidate
	return s.HasFallback() && candidate.ID != s.Serving && (candidate.Exclusive && candidate.App || candidate.Background)
}

func (s *State) settle(running bool, now time.Time) {
	switch {
	case !s.unsettled:
	case !running:
		s.readyAt = now
	case now.Sub(s.readyAt) >= s.settling:
		s.unsettled = false
	}
}

// target is the version that a command asks about.
func (s *State) target() Version { return cmp.Or(s.Proposed, s.Latest) }

// next is the version that needs an attempt. Its ID is "" if none does.
func (s *State) next(now time.Time) Version {
	switch {
	case s.needsAttempt(s.target(), s.Request.Level, now):
		return s.target()
	case !s.Proposing() && s.needsAttempt(s.Refreshed, TryNew, now):
		return s.Refreshed
	}
	return Version{}
}

func (s *State) needsAttempt(v Version, level Level, now time.Time) bool {
	verdict, rejected := s.Verdicts[v.ID]
	switch {
	case v.ID == "", v.ID == s.Request.failed:
		return false
	case v.ID == s.Serving:
		unchecked := v.Check != "" && v.Check != s.checked && (s.Request.recheck || v.Check != s.Latest.Check)
		return level >= Verify && s.Health == Untried || level == Retry && (s.Health == Broken || unchecked)
	case !rejected:
		return true
	case verdict.Reason == api.ReasonCrashLoop: // It passed its check before it crashed, so passing again shows nothing.
		return s.Request.Force || verdict.Inherited && level == Retry
	}
	return level == Retry || !verdict.RetryAt.IsZero() && !now.Before(verdict.RetryAt)
}

// promote moves the traffic to the candidate, which has passed.
func (s *State) promote(now time.Time) {
	passed, fallbacks := s.Candidate, s.Fallbacks
	if s.Crashes == 0 && !s.unsettled {
		fallbacks = slices.Concat([]string{s.Serving}, fallbacks)
	}
	if !s.HasFallback() || s.Request.Force || s.Request.Quick {
		fallbacks = nil
	}
	unsettled := s.settlesLater()
	s.serve(passed.ID, Stable)
	s.checked, s.released, s.Request.Rollback = passed.Check, "", false
	s.watch(fallbacks)
	if s.Health == Probation {
		s.switched = now
		s.unsettled, s.settling = unsettled, MinReady
		if passed.Background {
			s.settling = MinWorking
		}
	}
}

func (s *State) serve(id string, health Health) {
	s.Serving, s.Health, s.StartFailure = id, health, nil
	s.checked, s.checkFailure = "", nil
	s.Fallbacks, s.Crashes, s.unsettled, s.switched = nil, 0, false, time.Time{}
	s.Refreshed = Version{} // It was made of the code that served until now.
	s.keepVerdicts(func(other string) bool { return other != id })
	if s.Candidate.ID == id {
		s.endAttempt()
	}
}

// serveFirst serves the latest version untried if there is nothing to protect and nothing to check. An app that
// comes without a command, as from a dump, may have been forced where it ran before.
func (s *State) serveFirst() {
	_, rejected := s.Verdicts[s.Latest.ID]
	switch latest := s.Latest; {
	case s.UpToDate(), s.HasFallback(), s.Health == Withheld, latest.Unbuilt(), rejected && s.Health == Broken:
	case latest.ID == "":
		s.serve("", None)
	case rejected, latest.Check != "", latest.Release != "", latest.App && s.Request.Level == Retry:
		s.serve("", Withheld)
	default:
		s.serve(latest.ID, Untried)
	}
}

// force serves the latest version once it has had its try.
func (s *State) force(now time.Time) {
	if s.Attempting() && s.Phase >= Starting && now.Sub(s.loading) > maxForcedWait {
		s.fail(s.Candidate.ID, Causef(api.ReasonStartFailed, "it had not loaded after %s", maxForcedWait), now)
	}
	switch latest, why := s.Latest, s.Failure(s.Latest); {
	case why == nil, s.UpToDate(), latest.Unbuilt():
	case latest.ID == "":
		s.serve("", None)
	case s.Request.failed != latest.ID:
	case why.Reason == api.ReasonCheckFailed:
		s.serve(latest.ID, Stable)
		s.checkFailure = why
	default:
		s.serve(latest.ID, Broken)
		s.StartFailure = why
	}
}

// fail ends the attempt, if it is of this version.
func (s *State) fail(id string, why *Cause, now time.Time) {
	if s.Phase <= Pending || s.Candidate.ID != id {
		return
	}
	s.endAttempt()
	if s.Request.Level != Unasked && id == s.target().ID {
		s.Request.failed = id
	}
	if id == s.Serving {
		if s.Loaded() {
			s.checkFailure = why
		}
		return
	}
	verdict := Verdict{Cause: *why, Check: s.Verdicts[id].Check}
	switch {
	case why.Reason == api.ReasonReleaseFailed: // A migration that has failed is not for a caller to run again.
	case s.Health == Withheld:
		verdict.RetryAt = now.Add(retryWithheldAfter)
	case s.Request.Level == Unasked:
		verdict.RetryAt = now.Add(retryAfter)
	}
	s.setVerdict(id, verdict)
	s.LastRejection = why
}

func (s *State) endAttempt() { s.Phase, s.Candidate = Idle, Version{} }

func (s *State) setVerdict(id string, verdict Verdict) {
	verdicts := map[string]Verdict{}
	maps.Copy(verdicts, s.Verdicts)
	verdicts[id] = verdict
	s.Verdicts = verdicts
}

func (s *State) keepVerdicts(keep func(id string) bool) {
	for id := range s.Verdicts {
		if !keep(id) {
			s.Verdicts = maps.Clone(s.Verdicts)
			delete(s.Verdicts, id)
		}
	}
}
