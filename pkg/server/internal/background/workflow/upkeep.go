package workflow

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/observe/metrics"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// sweepInterval is also the least that a finished run stays, so that whoever waits for it can read its output.
const sweepInterval = 10 * time.Second

// sweep applies each workflow's historyRetention, until ctx ends.
func (e *Engine) sweep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(sweepInterval):
		}
		for _, workflow := range store.All[*api.Workflow](e.cache) {
			keep, owner := workflow.Spec.HistoryRetention, ownerOf(workflow.Namespace, workflow.Name)
			if keep == nil || api.Validate(workflow) != nil {
				continue
			}
			var err error
			if keep.MaxCount > 0 {
				err = e.queue.Trim(owner, keep.MaxCount, time.Now().Add(-sweepInterval))
			}
			if age := keep.MaxAge.Or(0); age > 0 {
				err = errors.Join(err, e.queue.Trim(owner, 0, time.Now().Add(-max(age, sweepInterval))))
			}
			if err != nil {
				slog.Warn("cannot delete a workflow's old runs", "workflow", workflow.Name, "error", err)
			}
		}
	}
}

// NeedsRevision reports whether an unfinished run may still call a revision, or whether that is unknown.
func (e *Engine) NeedsRevision(revision *api.FunctionRevision) bool {
	e.pinning.Lock()
	defer e.pinning.Unlock()
	groups, err := e.queue.Counts(func(g durable.Group) bool {
		return g.Namespace == revision.Namespace && slices.Contains(targetsOf(g), revision.Target().String())
	})
	return len(groups) > 0 || err != nil
}

// Unfinished counts the runs of a workflow that have not finished.
func (e *Engine) Unfinished(namespace, workflow string) (int, error) {
	counts, err := e.queue.CountsOf(ownerOf(namespace, workflow))
	return counts.Unfinished(), err
}

func (e *Engine) counts(which selection) ([]*api.RunCounts, error) {
	groups, err := e.queue.Counts(which.has)
	all := map[durable.Owner]*api.RunCounts{}
	for g, counts := range groups {
		if all[g.Owner] == nil {
			all[g.Owner] = &api.RunCounts{Namespace: g.Namespace, Workflow: g.Name, Functions: map[string]int{}}
		}
		sum := all[g.Owner]
		sum.Unfinished += counts.Unfinished()
		sum.Paused += counts[durable.Paused]
		sum.Finished += finished(counts)
		if counts.Unfinished() > 0 {
			for _, target := range targetsOf(g) {
				sum.Functions[api.FunctionOf(target)] += counts.Unfinished()
			}
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *api.RunCounts) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workflow, b.Workflow))
	}), err
}

// register returns the counter of attempts.
func (e *Engine) register(registry *metrics.Registry) *prometheus.CounterVec {
	labels := []string{"namespace", "workflow", "phase"}
	registry.Gauge("fission_workflow_runs", "Workflow runs that are kept, by phase.", labels, func(add metrics.Add) {
		groups, _ := e.queue.Counts(func(durable.Group) bool { return true })
		for g, counts := range groups {
			if finished(counts) > 0 {
				add(float64(finished(counts)), g.Namespace, g.Name, g.Target)
			} else {
				add(float64(counts.Unfinished()), g.Namespace, g.Name, string(api.RunRunning))
			}
		}
	})
	return registry.Counter("fission_workflow_attempts_total", "Attempts at the tasks of workflows.", "failed")
}

// resume lets the runs go on that a restore has left paused.
func (e *Engine) resume(which selection) (int, error) {
	paused := func(g durable.Group, state durable.State) bool { return which.has(g) && state == durable.Paused }
	return e.each(durable.Filter{Match: paused}, func(r record) error {
		return e.with(r.Namespace, r.Name, func(s *session) error { return s.commit(machine.Fact{Kind: machine.Resumed}) })
	})
}

// discard deletes runs, even those that have not finished.
func (e *Engine) discard(which selection) (int, error) {
	return e.each(which.filter(), func(r record) error {
		s, done := e.open(r.Namespace, r.Name)
		defer done()
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.delete(which.phases...)
	})
}

// each acts on many runs at once, so that their writes share syncs. It counts those that were still there.
func (e *Engine) each(filter durable.Filter, act func(r record) error) (int, error) {
	var count atomic.Int64
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(maxWorkers)
	for item, err := range e.queue.List(filter) {
		if err != nil || failed.Err() != nil {
			err = errors.Join(err, group.Wait())
			return int(count.Load()), err
		}
		group.Go(func() error {
			if err := act(item.Record); apierrors.IsNotFound(err) {
				return nil
			} else if err != nil {
				return err
			}
			count.Add(1)
			return nil
		})
	}
	err := group.Wait()
	return int(count.Load()), err
}
