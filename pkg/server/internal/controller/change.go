package controller

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/uuid"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// change is a set of writes that are checked and stored as one. Every write to the API is part of one.
type change struct {
	// id names the change's hold and its proposal in the executor.
	id     string
	access apiserver.Access
	// holds returns a test of which archives the change's user has.
	holds  func() func(id string) bool
	cache  *store.Cache
	writes []*write
	byKey  map[api.Key]*write
	// users lists the functions of this change under each object that they refer to.
	users         map[api.Key][]*api.Function
	dryRun, force bool
	rollout       api.Rollout
	// assumed stands in for the spec of every environment, in a dry run.
	assumed *api.EnvironmentSpec
	// base is set for a proposal. It has the digests of what was stored when that began.
	base   map[api.Key]string
	follow func(api.BuildProgress)
	// rebuilt are the functions whose packages it builds again without having been asked to.
	rebuilt []api.Reference
	// failures and digests are as in api.Result.
	failures []api.RolloutFailure
	digests  map[string]string
	// attributed is called once the revisions of the change have their author.
	attributed func()
}

type write struct {
	api.Write
	api.Outcome
	key api.Key
	// old is the object as it was stored before the change, or nil.
	old api.Object
	// attempted is set once the write has been sent to the store, and stored once the store has taken it.
	attempted bool
	stored    *store.Write
	// incidental is as in store.Write.
	incidental bool
}

func (c *Controller) emptyChange() *change {
	return &change{
		id: string(uuid.NewUUID()), cache: c.Cache, byKey: map[api.Key]*write{}, users: map[api.Key][]*api.Function{},
	}
}

func (ch *change) add(action api.Action, obj api.Object) *write {
	w := &write{Write: api.Write{Action: action, Object: obj}, key: api.KeyOf(obj)}
	if ch.byKey[w.key] != nil {
		w.refuse(web.Errorf(http.StatusBadRequest, "%s %q is written twice in one change", w.key.Kind.Noun(), w.key.Name))
	}
	ch.writes, ch.byKey[w.key] = append(ch.writes, w), w
	if fn, ok := obj.(*api.Function); ok && action != api.Delete {
		for _, key := range store.References(fn) {
			ch.users[key] = append(ch.users[key], fn)
		}
	}
	return w
}

// refuse keeps the first reason that a write is given.
func (w *write) refuse(err error) {
	if err != nil && w.Refusal == nil {
		status := web.StatusOf(err)
		w.Refusal = &status
	}
}

func (ch *change) refusal() error {
	for _, w := range ch.writes {
		if w.Refusal != nil {
			return w.Err()
		}
	}
	return nil
}

// after returns an object as it will be after the change, or nil.
func (ch *change) after(key api.Key) api.Object {
	switch w := ch.byKey[key]; {
	case w == nil:
		return ch.cache.Lookup(key)
	case w.Action == api.Delete:
		return nil
	default:
		return w.Object
	}
}

// usersAfter returns the functions that will refer to an object after the change.
func (ch *change) usersAfter(key api.Key) (users []*api.Function) {
	for _, fn := range store.Referrers[*api.Function](ch.cache, key) {
		if ch.byKey[api.KeyOf(fn)] == nil {
			users = append(users, fn)
		}
	}
	return append(users, ch.users[key]...)
}

// timeout bounds a change, which is carried through even if its caller leaves.
func (ch *change) timeout() time.Duration {
	return 2*time.Minute + time.Duration(len(ch.writes))*100*time.Millisecond
}

// apply checks and stores a change, and returns once every router serves it.
func (c *Controller) apply(caller context.Context, ch *change) error {
	ch.access, ch.attributed = apiserver.AccessOf(caller), func() {}
	ch.holds = sync.OnceValue(func() func(string) bool { return c.holdings(ch.access) })
	defer func() { ch.attributed() }()
	// Admission may download archives, so it comes before the lock.
	admitting, cancel := context.WithTimeout(context.WithoutCancel(caller), ch.timeout())
	defer cancel()
	_ = inParallel(checksAtOnce, ch.writes, func(w *write) error {
		w.refuse(c.admit(admitting, ch, w))
		return nil
	})
	if c.mustPropose(ch) {
		defer c.proposeState(ch)()
		if err := c.propose(caller, ch); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(caller), ch.timeout())
	defer cancel()
	hold, err := c.checkAndCommit(ctx, caller, ch)
	if err != nil && ch.base != nil {
		_, _ = c.Publisher.Release(ctx, ch.id, nil, api.Rollout{}) // Otherwise the proposal ends with its lease.
	}
	if err != nil || ch.dryRun {
		return err
	}
	var group errgroup.Group
	group.Go(func() error { return c.awaitRouters(ctx, hold, ch) })
	group.Go(func() error { return c.recordRevisions(ctx, ch.writes) })
	ch.access.Record(ch.described())
	if err := group.Wait(); err != nil {
		return err
	}
	return c.awaitRebuilt(caller, ch)
}

func (c *Controller) checkAndCommit(ctx, caller context.Context, ch *change) (hold string, err error) {
	unlock, err := c.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if ch.rollout.Together && caller.Err() != nil {
		return "", caller.Err() // It could land after its caller's next change was planned.
	}
	if err := cmp.Or(apiserver.Revoked(caller), ch.checkBase()); err != nil {
		return "", err
	}
	c.askForBuilds(ctx, ch)
	if err := c.check(ctx, ch); err != nil {
		return "", err
	}
	ch.checkAccess()
	ch.checkData()
	if err := ch.refusal(); err != nil || ch.dryRun {
		return "", err
	}
	// What is about to be replaced may be a build that has only just finished.
	if err := c.recordRevisions(ctx, where(ch.writes, func(w *write) bool { return w.Action == api.Update })); err != nil {
		return "", err
	}
	ch.removeUnused()
	if err := c.keepEnvFiles(ctx, ch); err != nil {
		return "", err
	}
	ch.warnOfMissing(func(key api.Key) error { return c.notFound(ctx, key) })
	if err := c.keepProtection(ctx, ch); err != nil {
		return "", err
	}
	ch.attributed = c.Revisions.Attribute(c.revised(where(ch.writes, (*write).alters)), ch.access.Author)
	hold, err = c.commit(ctx, ch)
	if err == nil {
		c.settleState(ch)
	}
	ch.digests = map[string]string{}
	for _, key := range functionKeys(ch.rollout) {
		ch.digests[key.Path()] = functionDigest(c.Cache, key)
	}
	return hold, err
}

func (c *Controller) recordRevisions(ctx context.Context, writes []*write) error {
	return inParallel(writesAtOnce, c.revised(writes), func(function api.Key) error {
		return c.Revisions.Record(ctx, function)
	})
}

// revised lists the functions that some writes may give a new revision.
func (c *Controller) revised(writes []*write) (functions []api.Key) {
	for _, w := range writes {
		switch w.key.Kind {
		case api.KindFunction:
			functions = append(functions, w.key)
		case api.KindPackage:
			for _, fn := range store.Referrers[*api.Function](c.Cache, w.key) {
				functions = append(functions, api.KeyOf(fn))
			}
		}
	}
	return functions
}

func storedOf(writes []*write) (stored []store.Write) {
	for _, w := range writes {
		if w.stored != nil {
			w.stored.Incidental = w.incidental
			stored = append(stored, *w.stored)
		}
	}
	return stored
}

func where(writes []*write, keep func(*write) bool) (kept []*write) {
	for _, w := range writes {
		if keep(w) {
			kept = append(kept, w)
		}
	}
	return kept
}

const (
	checksAtOnce = 16
	// writesAtOnce is high because the writes that wait together share a sync, in bbolt and in etcd.
	writesAtOnce = 128
)

// inParallel starts no more items once one has failed, and waits for those that have started.
func inParallel[T any](atOnce int, items []T, do func(T) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(atOnce)
	for _, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return do(item)
		})
	}
	return group.Wait()
}
