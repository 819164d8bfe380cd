package executor

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/rollout"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// proposalLease is how long the controller may take to begin storing a proposal that has passed.
const proposalLease = 2 * time.Minute

// proposal is a change that is not stored yet. Its functions try the versions that it would give them, and
// switch when it is stored: all in one update, and with its routes.
type proposal struct {
	id     string
	strict bool
	// objects has nil for one that is to be deleted.
	objects map[api.Key]api.Object
	members []*function
	outcome chan []api.RolloutFailure
	// until is zero until the outcome is known.
	until     time.Time
	withdrawn bool
}

// Propose returns once all the functions of a change have passed, or with those that have failed.
// After a pass, the caller stores the change under a Hold with the same id, and calls Release even if it does not.
func (e *Executor) Propose(ctx context.Context, id string, change api.ChangeSet) ([]api.RolloutFailure, error) {
	p := &proposal{id: id, objects: map[api.Key]api.Object{}, outcome: make(chan []api.RolloutFailure, 1)}
	p.strict = change.Rollout.Strict
	for _, write := range change.Writes {
		p.objects[api.KeyOf(write.Object)] = proposed(e.config.Cache, id, write)
	}
	if err := e.loop.do(func() { e.begin(p, change.Rollout) }); err != nil {
		return nil, err
	}
	defer e.followReleases(change.Rollout.Functions, change.Follow)()
	select {
	case failures := <-p.outcome:
		return failures, nil
	case <-e.loop.stopped:
		return nil, errStopped
	case <-ctx.Done():
		e.loop.post(func() { e.withdraw(p, nil) })
		return nil, ctx.Err()
	}
}

// proposed is the object that a write would leave.
func proposed(cache *store.Cache, id string, write api.Write) api.Object {
	obj, stored := write.Object, cache.Lookup(api.KeyOf(write.Object))
	isEnvironment := api.KindOf(obj) == api.KindEnvironment
	switch {
	case write.Action == api.Delete:
		return nil
	case isEnvironment && equality.Semantic.DeepEqual(contentOf(obj), contentOf(stored)):
		return stored
	case isEnvironment:
		return copyOf(obj) // That gets a pool beside the stored one's.
	case stored != nil:
		obj.SetUID(stored.GetUID())
	default:
		obj.SetUID(types.UID(id + "-" + obj.GetName())) // Agents keep functions apart by it.
	}
	if fn, ok := obj.(*api.Function); ok { // Only storing the change may open it, as by giving it a Service.
		fn.SetProtected(stored == nil || stored.(*api.Function).Protected() || fn.Protected())
	}
	return obj
}

func (p *proposal) lookup(cache *store.Cache) lookup {
	return func(key api.Key) api.Object {
		if obj, written := p.objects[key]; written {
			return obj
		}
		return cache.Lookup(key)
	}
}

// begin supersedes the earlier proposals for the same functions, unless one of them is being stored.
func (e *Executor) begin(p *proposal, command api.Rollout) {
	for _, name := range command.Functions {
		if f := e.functions.byKey[driver.Key(name)]; f != nil && f.proposal != nil && e.isBeingStored(f.proposal) {
			e.withdraw(p, []api.RolloutFailure{api.Superseded(name)})
			return
		}
	}
	p.members = e.retry(command)
	for _, f := range p.members {
		f.proposal = p
	}
	e.proposals[p.id] = p
}

func (e *Executor) isBeingStored(p *proposal) bool {
	_, held := e.holds[p.id]
	return held
}

// decideProposals withdraws those of which a function has failed, and answers those whose functions have all passed.
func (e *Executor) decideProposals() {
	for _, p := range e.proposals {
		if p.withdrawn || e.isBeingStored(p) {
			continue
		}
		if failures, open := p.progress(); len(failures) > 0 {
			e.withdraw(p, failures)
		} else if !open {
			p.answer(nil)
		}
	}
}

func (p *proposal) progress() (failures []api.RolloutFailure, open bool) {
	for _, f := range p.members {
		state := &f.rollout
		switch why := state.Failure(state.Proposed); {
		case f.outdated, state.Phase == rollout.Pending, state.Attempting(), state.Proposed.Building():
			open = true
		case state.Phase == rollout.Idle && why != nil:
			failure := report(f, state.Proposed, why)
			if !failure.AwaitsObject() || f.suspended || p.strict && f.object != nil {
				failures = append(failures, failure)
			}
		}
	}
	return failures, open
}

func (p *proposal) answer(failures []api.RolloutFailure) {
	if p.until.IsZero() {
		p.until = time.Now().Add(proposalLease)
		p.outcome <- failures
	}
}

// withdraw gives the functions back to what is stored. The proposal is remembered, so that Hold can refuse it.
func (e *Executor) withdraw(p *proposal, failures []api.RolloutFailure) {
	p.answer(failures)
	for _, f := range p.members {
		f.proposal = nil
		f.handle(rollout.Withdrawn{})
		e.functions.invalidate(f.key)
	}
	p.members, p.objects, p.withdrawn = nil, nil, true
}

// endProposals takes the id "all" as holds do, but spares a proposal whose caller is still waiting.
func (e *Executor) endProposals(id string) {
	for _, p := range e.proposals {
		if p.id == id || id == "all" && !p.until.IsZero() {
			e.withdraw(p, nil)
			delete(e.proposals, p.id)
		}
	}
}

func (e *Executor) expireProposals(now time.Time) {
	for _, p := range e.proposals {
		if !p.until.IsZero() && now.After(p.until) && !e.isBeingStored(p) {
			e.endProposals(p.id)
		}
	}
}

// wakeProposals is for a package's change, as the store does not know which proposed functions wait for it.
func (e *Executor) wakeProposals() {
	for _, p := range e.proposals {
		for _, f := range p.members {
			if f.rollout.Proposed.Building() {
				e.functions.invalidate(f.key)
			}
		}
	}
}
