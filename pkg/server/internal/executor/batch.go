package executor

import (
	"cmp"
	"slices"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
)

const (
	// maxProofs is how many functions one command loads at once.
	maxProofs = 8
	// maxWarm is how many idle functions of one command keep the instance that proved them.
	maxWarm = 32
)

// batch is the functions that one command has proved.
type batch struct {
	members []*function
	// together moves no member until all have passed.
	together bool
	asked    int
}

// progress counts the members that are not finished.
type progress struct{ building, proving, waiting int }

// advance has the next members proved.
func (b *batch) advance(all *functions) (p progress) {
	var waiting []*function
	for _, f := range b.members {
		switch {
		case f.proof != nil && f.proof.passed:
		case f.outdated, f.proof != nil:
			p.proving++
		case unproved(f) != nil && (b.together || f.terms.group == nil):
			waiting = append(waiting, f)
		case f.latest.building() && f.terms.heldBack == nil:
			p.building++
			f.asked = f.asked || !b.together // It is proved once it is built, even if the command has left by then.
		}
	}
	if p.waiting = len(waiting); b.together && p.building > 0 {
		return p // Those that passed would hold an instance for as long as the build takes.
	}
	for _, f := range waiting[:min(len(waiting), max(maxProofs-p.proving, 0))] {
		b.asked++
		f.asked, f.discard = true, b.asked > maxWarm
		all.touch(f.key)
	}
	return p
}

// advanceGroup moves all members once all have passed, and none once one has failed. It reports whether it has decided.
func (b *batch) advanceGroup(all *functions, now time.Time) bool {
	b.members = slices.DeleteFunc(b.members, func(f *function) bool { return f.terms.group != b && upToDate(f) })
	failed := slices.IndexFunc(b.members, func(f *function) bool { return !f.outdated && failureOf(f) != nil })
	if failed < 0 && b.advance(all) != (progress{}) {
		return false
	}
	for _, f := range b.members {
		if f.terms.group != b {
			continue // A later command has taken it over.
		}
		f.terms.group, f.verify = nil, f.verify && failed < 0
		if failed >= 0 && !upToDate(f) {
			f.terms.heldBack = notef(reasonHeldBack, "function %q of the same apply has failed; fix that and apply again",
				b.members[failed].key.Name)
		} else if failed < 0 && f.proof != nil {
			promote(f, now)
		}
		all.touch(f.key)
	}
	return true
}

// failureOf is why the latest version of a function does not work, or nil.
func failureOf(f *function) *note {
	switch why := whyNotLatest(f); {
	case why != nil && why.reason == reasonBuilding:
		return nil
	case upToDate(f) && !f.loaded:
		return f.failure
	default:
		return cmp.Or(why, f.failedCheck)
	}
}

// failureOfWrites is how some writes have failed to reach a function whose last good version goes on serving.
func failureOfWrites(f *function, written map[store.Key]bool) *note {
	if !hasFallback(f) || upToDate(f) {
		return nil
	}
	for key, obj := range f.reads {
		if written[key] && (obj == nil || isCopy(obj)) {
			return cmp.Or(f.rejected[f.rotated.version()], failureOf(f))
		}
	}
	if written[store.KeyOf(f.object)] || written[packageOf(f.object)] {
		return failureOf(f)
	}
	return nil
}

// report is a failure as a command hears of it. What a command has reported is not tried again unasked.
func report(f *function, why *note) api.RolloutFailure {
	f.retryAt = time.Time{}
	failure := api.RolloutFailure{Function: api.Reference(f.key), Reason: why.reason, Message: why.message}
	if f.load != nil && !upToDate(f) {
		failure.Kept, failure.Revision = true, f.revision
	}
	return failure
}

// setTerms has a function's latest version tried afresh, on a command's terms.
func setTerms(f *function, t terms) {
	endProof(f)
	f.terms, f.rejected, f.failedCheck, f.verify, f.asked = t, nil, nil, t.group != nil, false
	if !f.loaded && f.failure != nil {
		serve(f, resolution{object: f.object})
	}
}
