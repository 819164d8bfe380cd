package controller

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/retry"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// A change with Rollout.Together that replaces something that serves is proposed before it is stored: its packages
// are built, and the executor tries its functions. One that fails has then nothing to undo.

// Builder is the builder of stored packages, which a proposal shares its limits and its earlier results with.
type Builder interface {
	BuildUnstored(ctx context.Context, build driver.Build, progress func(api.BuildStatus, string)) error
}

func (c *Controller) mustPropose(ch *change) bool {
	if !ch.rollout.Together || ch.rollout.Force || ch.dryRun || c.kubeletReads(ch) {
		return false
	}
	concerned, replaces := functionKeys(ch.rollout), false
	for _, w := range ch.writes {
		if w.Action != api.Create {
			route, _ := c.Cache.Metadata(w.key).(*api.HTTPTrigger)
			concerned, replaces = append(append(concerned, w.key), functionsOf(route)...), true
		}
	}
	return replaces && slices.ContainsFunc(concerned, func(key api.Key) bool {
		fn, ok := c.Cache.Metadata(key).(*api.Function)
		return ok && (fn.Status.Rollout.ServingRevision > 0 || fn.Status.Rollout.ServingVersion != "" ||
			c.mayBeSuspended(fn))
	})
}

// mayBeSuspended reports whether a function names a Secret or an environment that does not exist. It may serve again
// once that does.
func (c *Controller) mayBeSuspended(fn *api.Function) bool {
	return slices.ContainsFunc(api.Links(fn), func(link api.Link) bool {
		suspends := link.Kind == api.KindSecret || link.Kind == api.KindEnvironment
		return suspends && c.Cache.Metadata(link.Key(link.Kind)) == nil
	})
}

// kubeletReads reports whether Kubernetes would give some pod the stored values of a Secret or ConfigMap that the
// change writes. Such a version cannot start before it is stored.
func (c *Controller) kubeletReads(ch *change) bool {
	isWrittenData := func(link api.Link) bool {
		key := link.Key(link.Kind)
		return (key.Kind == api.KindSecret || key.Kind == api.KindConfigMap) && ch.byKey[key] != nil
	}
	return slices.ContainsFunc(functionKeys(ch.rollout), func(key api.Key) bool {
		fn, _ := ch.after(key).(*api.Function)
		if fn == nil || fn.Spec.Executor() == api.PoolManager || !slices.ContainsFunc(api.Links(fn), isWrittenData) {
			return false
		}
		environment := ch.environmentNamed(fn.Spec.Environment)
		return environment == nil || c.Policy.Builtin(environment) == ""
	})
}

func (ch *change) environmentNamed(name api.Reference) *api.Environment {
	environment, _ := ch.after(name.Key(api.KindEnvironment)).(*api.Environment)
	return environment
}

// propose returns nil once the change may be stored. It ends with ctx, so a caller that leaves changes nothing.
func (c *Controller) propose(ctx context.Context, ch *change) (err error) {
	if err := c.checkProposal(ctx, ch); err != nil {
		return err
	}
	if err := c.buildPackages(ctx, ch); err != nil {
		return err
	}
	if err := ch.checkBase(); err != nil { // It must not supersede a change that has overtaken its build.
		return err
	}
	proposal := api.ChangeSet{Rollout: ch.rollout, Follow: ch.follow}
	for _, w := range where(ch.writes, (*write).isLoaded) {
		proposal.Writes = append(proposal.Writes, w.Write)
	}
	if ch.failures, err = c.Publisher.Propose(ctx, ch.id, proposal); err != nil || len(ch.failures) == 0 {
		return err
	}
	return errors.Join(ch.rejection(), c.keepAfterFailure(context.WithoutCancel(ctx), ch))
}

// checkProposal refuses what would be refused in the end, and notes what the change is made on top of.
func (c *Controller) checkProposal(ctx context.Context, ch *change) error {
	unlock, err := c.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	c.askForBuilds(ctx, ch)
	if err := c.check(ctx, ch); err != nil {
		return err
	}
	warnings := make([][]string, len(ch.writes))
	for i, w := range ch.writes {
		warnings[i] = w.Warnings
	}
	ch.checkAccess()
	ch.checkData()
	ch.base = map[api.Key]string{}
	for _, key := range functionKeys(ch.rollout) {
		ch.base[key] = ch.baseOf(key)
	}
	for i, w := range ch.writes {
		w.Warnings = warnings[i] // The check is made again, and would repeat its own.
		ch.base[w.key] = ch.baseOf(w.key)
		if w.key.Kind == api.KindFunction {
			w.Object.SetResourceVersion("") // Its status may change meanwhile. The base stands in for this.
		}
	}
	return ch.refusal()
}

func (ch *change) baseOf(key api.Key) string {
	return contentDigest(ch.cache.Lookup(key)) + functionDigest(ch.cache, key)
}

// checkBase fails if another change has altered what a proposal replaces, or the functions that it has tried.
func (ch *change) checkBase() error {
	for key, base := range ch.base {
		if ch.baseOf(key) != base {
			return ch.supersede()
		}
	}
	return nil
}

func (ch *change) supersede() error {
	ch.failures = nil
	for _, name := range ch.rollout.Functions {
		ch.failures = append(ch.failures, api.Superseded(name))
	}
	return ch.rejection()
}

func (ch *change) rejection() error {
	return refusal(http.StatusFailedDependency, "Rejected", "the change is not stored, as %v", describe(ch.failures))
}

// isLoaded reports whether a write can change what an instance is loaded with.
func (w *write) isLoaded() bool {
	if pkg, ok := w.Object.(*api.Package); ok && w.Action == api.Update {
		// One that only gets new labels goes on with the build that it has.
		old, _ := w.old.(*api.Package)
		return old == nil || old.Status.BuildStatus != pkg.Status.BuildStatus ||
			!equality.Semantic.DeepEqual(old.Spec, pkg.Spec)
	}
	loaded := []api.Kind{api.KindFunction, api.KindPackage, api.KindEnvironment, api.KindSecret, api.KindConfigMap}
	return slices.Contains(loaded, w.key.Kind)
}

func (c *Controller) buildPackages(ctx context.Context, ch *change) error {
	var builds errgroup.Group
	var following sync.Mutex
	for _, w := range ch.writes {
		pkg, ok := w.Object.(*api.Package)
		if !ok || w.Action == api.Delete || !w.isLoaded() {
			continue
		}
		name, sent := api.Reference{Namespace: pkg.Namespace, Name: pkg.Name}, ""
		progress := func(status api.BuildStatus, log string) {
			following.Lock()
			defer following.Unlock()
			if ch.follow != nil {
				ch.follow(api.BuildProgress{Package: name, Status: status, Output: strings.TrimPrefix(log, sent)})
			}
			sent = log
		}
		builds.Go(func() error {
			build := driver.Build{Package: pkg, Environment: ch.environmentNamed(pkg.Spec.Environment)}
			if pkg.Status.BuildStatus.InProgress() {
				need := c.needOf(ctx, ch, pkg, true)
				build.Variables, pkg.Spec.BuiltFor = need.values, need.target
			}
			return c.Builder.BuildUnstored(ctx, build, progress)
		})
	}
	return builds.Wait()
}

// keepAfterFailure stores the parts of a rejected change that alter nothing that serves. A check stays, or the same
// code would pass when it comes again without one. A new function that has failed stays, so that it can be looked into.
func (c *Controller) keepAfterFailure(ctx context.Context, rejected *change) error {
	if rejected.failures[0].Reason == api.ReasonSuperseded {
		return nil
	}
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		ch := c.emptyChange()
		for _, w := range rejected.writes {
			fn, _ := w.Object.(*api.Function)
			stored, _ := c.Cache.Metadata(w.key).(*api.Function)
			if w.Action == api.Update && stored != nil && fn.Spec.Check != "" && fn.Spec.Check != stored.Spec.Check {
				stored = stored.DeepCopy()
				stored.Spec.Check = fn.Spec.Check
				ch.add(api.Update, shown(stored)).incidental = true
			}
		}
		for _, failure := range rejected.failures {
			if ch.addCreated(rejected, failure.Function.Key(api.KindFunction)) {
				ch.rollout.Functions = append(ch.rollout.Functions, failure.Function)
			}
		}
		for _, w := range rejected.writes { // Without its routes, it would lack their protection.
			_, route := w.routes()
			isOther := func(key api.Key) bool { return ch.byKey[key] == nil || ch.byKey[key].Action != api.Create }
			if route != nil && !slices.ContainsFunc(functionsOf(route), isOther) {
				ch.addCreated(rejected, w.key)
			}
		}
		if len(ch.writes) == 0 {
			return nil
		}
		return c.apply(ctx, ch)
	})
}

// addCreated adds an object that another change creates, with those that it names, and reports whether it is one.
func (ch *change) addCreated(from *change, key api.Key) bool {
	w := from.byKey[key]
	if w == nil || w.Action != api.Create || ch.byKey[key] != nil {
		return false
	}
	ch.add(api.Create, w.Object)
	for _, named := range store.References(w.Object) {
		ch.addCreated(from, named)
	}
	return true
}
