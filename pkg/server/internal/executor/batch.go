package executor

import (
	"slices"

	"fission.local/fission/pkg/server/internal/executor/rollout"
)

const (
	// maxAttempts is how many idle functions one command starts at once.
	maxAttempts = 8
	// maxWarm is how many idle functions of one command keep the instance that was started for the check.
	maxWarm = 32
)

// batch gives the functions of one command their turns. It goes on if the command leaves.
type batch struct {
	members  []*function
	admitted int
}

// request passes a command's request to some functions, which have been touched.
func (e *Executor) request(functions []*function, requested rollout.Requested) {
	for _, f := range functions {
		f.handle(requested)
	}
	e.batches = append(e.batches, &batch{members: slices.Clone(functions)})
}

// advance admits the next members, and reports whether all have finished.
func (b *batch) advance(all *functions) (finished bool) {
	b.members = slices.DeleteFunc(b.members, func(f *function) bool { return f.rollout.Request.Level == rollout.Unasked })
	free := maxAttempts
	// An app with data goes last. Its requests wait until all of a proposal have passed, and any of those may fail.
	othersOpen := false
	for _, f := range b.members {
		state := &f.rollout
		if state.Attempting() {
			free--
		}
		open := f.outdated || state.Phase == rollout.Pending || state.Attempting() || state.Proposed.Building()
		othersOpen = othersOpen || open && f.proposal != nil && !state.Candidate.Exclusive
	}
	for _, f := range b.members {
		goesLast := othersOpen && f.rollout.Candidate.Exclusive
		if free > 0 && f.rollout.Phase == rollout.Pending && !f.outdated && !goesLast {
			free--
			b.admit(f)
			all.touch(f.key)
		}
	}
	return len(b.members) == 0
}

func (b *batch) admit(f *function) {
	if !f.rollout.Request.Admitted {
		b.admitted++
		f.attempt.discard = b.admitted > maxWarm
		f.handle(rollout.Admitted{})
	}
}
