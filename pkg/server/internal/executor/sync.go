package executor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/store"
)

// syncTimeout bounds each wait for a watch, the routers or the store. Proofs have their own limits.
const syncTimeout = 45 * time.Second

// Hold keeps the functions and routes that depend on some objects as they are, until Release
// or the end of the lease. The objects can then be written one by one, and take effect as one.
func (e *Executor) Hold(id string, keys []store.Key, lease time.Duration) error {
	h := hold{keys: map[store.Key]struct{}{}, until: time.Now().Add(lease)}
	for _, key := range keys {
		for _, dependent := range dependents(e.config.Cache, key, nil) {
			h.keys[dependent] = struct{}{}
		}
	}
	return e.loop.do(func() { e.holds[id] = h })
}

// Release ends a hold, if there is one with this id, and returns once every router serves some writes.
// The functions that they change are proved first, except those of the rollout, which are left to Await.
func (e *Executor) Release(ctx context.Context, id string, writes []store.Write, rollout api.Rollout,
) ([]api.RolloutFailure, error) {
	cache, written := e.config.Cache, map[store.Key]bool{}
	watching, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	for _, write := range writes {
		if err := cache.Await(watching, write); err != nil {
			return nil, fmt.Errorf("the executor's watch has not seen it: %w", err)
		}
		written[write.Key] = write.Deleted == ""
	}
	b := newBarrier(func(f *function) *note { return failureOfWrites(f, written) })
	return wait(ctx, e, b, func() {
		e.changed(e.holds.end(id)...)
		named, seen := begin(e, rollout), map[*function]bool{}
		for _, write := range writes { // The watch's own notices may still be on their way.
			for _, f := range e.changed(dependents(cache, write.Key, nil)...) {
				key := keyOf(api.KindFunction, f.key)
				created := written[key] && generationOf(cache, key) == 1
				if named[f] || created || write.Deleted != "" || write.Incidental {
					continue
				}
				if write.Kind == api.KindPackage && f.terms.group == nil {
					f.terms = terms{} // They were for other code.
				}
				if !seen[f] {
					seen[f], b.members = true, append(b.members, f)
				}
			}
		}
	})
}

// begin sets a rollout's terms, and returns its functions.
func begin(e *Executor, rollout api.Rollout) map[*function]bool {
	t, named := terms{check: rollout.Check, force: rollout.Force, justSet: true}, map[*function]bool{}
	if rollout.Together && !rollout.Force {
		t.group = &batch{together: true}
		e.groups = append(e.groups, t.group)
	}
	for _, name := range rollout.Functions {
		f := e.functions.invalidate(driver.Key(name))
		t.generation, named[f] = generationOf(e.config.Cache, keyOf(api.KindFunction, f.key)), true
		if setTerms(f, t); t.group != nil {
			t.group.members = append(t.group.members, f)
		}
	}
	return named
}

func generationOf(cache *store.Cache, key store.Key) int64 {
	if obj := cache.Lookup(key); obj != nil {
		return obj.GetGeneration()
	}
	return 0
}

// Await does what api.Client.AwaitRollout describes.
func (e *Executor) Await(ctx context.Context, functions []api.Reference) ([]api.RolloutFailure, error) {
	b := newBarrier(failureOf)
	b.awaitsBuilds = true
	return wait(ctx, e, b, func() {
		for _, name := range functions {
			f := e.functions.invalidate(driver.Key(name))
			f.verify, b.members = f.failedCheck == nil && f.terms.heldBack == nil, append(b.members, f)
		}
	})
}

// barrier waits for some functions to be proved, and then for the routers.
type barrier struct {
	batch
	awaitsBuilds bool
	failureOf    func(*function) *note

	failures []api.RolloutFailure
	// unsaved are the functions whose stored status would mislead if the command returned before it is written.
	unsaved        []store.Key
	seq            uint64 // The update that completes it, once that is known.
	proved, passed chan struct{}
}

func newBarrier(failureOf func(*function) *note) *barrier {
	return &barrier{failureOf: failureOf, proved: make(chan struct{}), passed: make(chan struct{})}
}

// wait runs prepare on the executor's goroutine, and returns once the barrier has passed.
func wait(ctx context.Context, e *Executor, b *barrier, prepare func()) ([]api.RolloutFailure, error) {
	e.loop.post(func() {
		prepare()
		e.barriers[b] = struct{}{}
	})
	defer e.loop.post(func() { delete(e.barriers, b) })
	select {
	case <-b.proved:
	case <-e.loop.stopped:
		return nil, errStopped
	case <-ctx.Done():
		return nil, fmt.Errorf("the new version is still starting: %w", ctx.Err())
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	select {
	case <-b.passed:
		e.statuses.await(ctx, b.unsaved)
		return b.failures, nil
	case <-e.loop.stopped:
		return nil, errStopped
	case <-ctx.Done():
	}
	var behind []string
	_ = e.loop.do(func() { behind = e.routers.behind(b.seq) })
	return nil, fmt.Errorf("router %s has not acknowledged it: %w", strings.Join(behind, ", "), ctx.Err())
}

// finished reports whether every member has been proved or has failed.
func (b *barrier) finished(all *functions) bool {
	p := b.advance(all)
	grouped := slices.ContainsFunc(b.members, func(f *function) bool { return f.terms.group != nil })
	return p.proving+p.waiting == 0 && (!b.awaitsBuilds || p.building == 0 && !grouped)
}

func (b *barrier) conclude(cache *store.Cache, seq uint64) {
	for _, f := range b.members {
		if f.object == nil {
			continue
		}
		why := b.failureOf(f)
		if why != nil {
			b.failures = append(b.failures, report(f, why))
		}
		if key := keyOf(api.KindFunction, f.key); why != nil || showsTrouble(cache.Lookup(key)) {
			b.unsaved = append(b.unsaved, key)
		}
	}
	slices.SortFunc(b.failures, func(a, b api.RolloutFailure) int { return cmp.Compare(a.Function.Name, b.Function.Name) })
	b.seq = seq
	close(b.proved)
}

type barriers map[*barrier]struct{}

// advance has the barriers' functions proved, and returns the barriers that have none left.
func (all barriers) advance(functions *functions) (finished []*barrier) {
	for b := range all {
		if b.seq == 0 && b.finished(functions) {
			finished = append(finished, b)
		}
	}
	return finished
}

func (all barriers) pass(acknowledged uint64) {
	for b := range all {
		if b.seq != 0 && acknowledged >= b.seq {
			close(b.passed)
			delete(all, b)
		}
	}
}
