package executor

import (
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor/budget"
)

// Three things are kept only to spare a later start: the last instance of a slow function, the spares that a pool has
// for its recent peak, and templates. They share one budget. Each goes for good once it does not fit, or has been
// unused for PoolIdle.

// slowStart is the least start time for which an instance is kept.
const slowStart = 200 * time.Millisecond

// lastUse is when a function was last called or released. A new Secret or environment is no use of it.
type lastUse struct {
	at       time.Time
	revision int
}

// keepLast has one instance outlast the idle timeout, if the function states none and is slow to start. That instance
// serves like any other, and so is replaced and retired like any other.
func (r *reconciliation) keepLast() {
	f := r.f
	released := f.used.at.IsZero() || f.used.revision != f.serving.revision
	if r.use.peak > 0 || released && len(f.needed) > 0 {
		f.used = lastUse{r.now, f.serving.revision}
	}
	spec := &f.serving.load.Function.Spec
	leftToUs := spec.IdleTimeout == nil && usesPool(f.serving.load) && !spec.OnceOnly && spec.Debug.Port == 0
	if r.keep > 0 || !leftToUs || r.now.Sub(f.used.at) >= r.e.config.PoolIdle {
		return
	}
	if oldest := f.current(serving); len(oldest) > 0 && oldest[0].Startup >= slowStart {
		r.keep, f.kept = 1, oldest[0]
	}
}

// offer is something that the budget decides on.
type offer struct {
	budget.Item
	// count is the figure of api.Kept that it adds to.
	count *int
	// planned is set for a spare that takes no memory yet.
	planned bool
	drop    func()
}

// keeping is the state of the budget.
type keeping struct {
	measuring bool
	summary   api.Kept
}

// reviewKept measures in the background, and then applies the budget.
func (e *Executor) reviewKept() {
	if e.keeping.measuring {
		return
	}
	e.keeping.measuring = true
	var ids []string
	for f := range e.functions.active {
		if f.kept != nil {
			ids = append(ids, f.kept.ID)
		}
	}
	var memory driver.Memory
	measure := func() error {
		memory = e.config.Driver.Memory(ids)
		return nil
	}
	e.loop.start(e.loop.ctx, measure, func(error) {
		e.keeping.measuring = false
		e.applyBudget(memory, time.Now())
	})
}

func (e *Executor) applyBudget(memory driver.Memory, now time.Time) {
	summary := &e.keeping.summary
	*summary = api.Kept{}
	offers := e.instanceOffers(memory, &summary.Instances)
	offers = append(offers, e.pools.offers(memory, &summary.Spares, now)...)
	offers = append(offers, e.templateOffers(memory, &summary.Templates, now)...)
	var items []budget.Item
	var held int64
	for _, o := range offers {
		items = append(items, o.Item)
		if !o.planned {
			held += o.Bytes
		}
	}
	summary.LimitBytes = budget.Limit(e.config.KeptBytes, held, memory.Free)
	for n, fits := range budget.Fit(items, summary.LimitBytes) {
		o := offers[n]
		if !fits {
			o.drop()
			continue
		}
		*o.count++
		summary.Bytes += o.Bytes
	}
	e.pools.resize(now)
}

func (e *Executor) instanceOffers(memory driver.Memory, count *int) (offers []offer) {
	for id, bytes := range memory.Instances {
		i := e.functions.instances[id]
		if i == nil || i.function.kept != i {
			continue
		}
		drop := func() { e.stopKeeping(i.function) }
		if bytes <= 0 { // What cannot be measured cannot be bounded.
			drop()
			continue
		}
		item := budget.Item{Bytes: bytes, Saves: i.Startup, Used: i.function.used.at}
		offers = append(offers, offer{Item: item, count: count, drop: drop})
	}
	return offers
}

func (e *Executor) stopKeeping(f *function) {
	f.used = lastUse{}
	e.functions.touch(f.key)
}

func (e *Executor) templateOffers(memory driver.Memory, count *int, now time.Time) (offers []offer) {
	for _, warm := range memory.Warm {
		drop := func() { e.config.Driver.DropWarm(warm.ID) }
		f := e.functions.byKey[warm.Function]
		orphaned := f == nil || f.object == nil && f.proposal == nil || warm.Used.Before(f.revoked)
		if orphaned || now.Sub(warm.Used) >= e.config.PoolIdle {
			drop()
			continue
		}
		item := budget.Item{Bytes: max(warm.Bytes, 1), Saves: warm.Saves, Used: warm.Used}
		offers = append(offers, offer{Item: item, count: count, drop: drop})
	}
	return offers
}

// makeRoom gives up the pods that are kept in a namespace, or in all if it is "".
func (e *Executor) makeRoom(namespace string) {
	concerned := func(other string) bool { return namespace == "" || namespace == other }
	for f := range e.functions.active {
		if f.kept != nil && (concerned(f.serving.load.Environment.Namespace) || concerned(f.key.Namespace)) {
			e.stopKeeping(f)
		}
	}
	for key, p := range e.pools.byEnvironment {
		if concerned(key.Namespace) {
			p.peak.reached = nil
		}
	}
	e.pools.resize(time.Now())
}
