package rollout

import (
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
)

// A version that is replaced during its probation has not shown that it stays up. Should it serve again, its
// probation starts over, and so the fallbacks are a list.

// setFallbacks takes the versions that can be loaded, and are not the one that serves.
func (s *State) setFallbacks(ids []string) {
	s.Fallbacks = nil
	for _, id := range ids {
		usable := id != "" && id != s.Serving && !slices.Contains(s.Fallbacks, id)
		if usable && s.Serving != "" && len(s.Fallbacks) < maxFallbacks {
			s.Fallbacks = append(s.Fallbacks, id)
		}
	}
}

// watch counts the serving version as loaded, and puts it on probation if there is a version to go back to.
func (s *State) watch(fallbacks []string) {
	s.setFallbacks(fallbacks)
	s.Health, s.StartFailure = Stable, nil
	if len(s.Fallbacks) > 0 {
		s.Health = Probation
	}
}

// probationOver reports whether the serving version has had its time. That begins with its first instance.
func (s *State) probationOver(now time.Time) bool {
	return !s.switched.IsZero() && now.Sub(s.switched) > ProbationTime
}

func (s *State) crashed(cause string, now time.Time) {
	if s.Health == Probation && !s.probationOver(now) {
		s.Crashes++
		s.lastCrash, s.crashCause = now, cause
	}
}

func (s *State) judgeProbation(running bool, now time.Time) {
	switch {
	case s.Health != Probation:
	case len(s.Fallbacks) == 0 && (s.unsettled || s.Crashes >= MaxCrashes): // Until then, a lost Secret may return.
		s.endProbation()
	case s.unsettled && s.Crashes > 0:
		s.Request.failed = s.Serving
		s.takeBack(&Cause{api.ReasonStartFailed, s.crashCause})
	case s.Crashes >= MaxCrashes:
		why := Causef(api.ReasonCrashLoop, "the new version crashed %d times in its first minute, and was taken back. "+
			"Change it, or serve it as it is with --force. The last time, %s", s.Crashes, s.crashCause)
		s.takeBack(why)
	case s.probationOver(now):
		s.endProbation()
	case running && s.switched.IsZero():
		s.switched = now
	}
}

func (s *State) endProbation() {
	s.Health, s.Fallbacks, s.Crashes, s.unsettled = Stable, nil, 0, false
}

func (s *State) takeBack(why *Cause) {
	s.setVerdict(s.Serving, Verdict{Cause: *why})
	s.LastRejection = why
	fallbacks := s.Fallbacks
	s.serve(fallbacks[0], Stable)
	s.watch(fallbacks)
}
