// Package trigger is what time, queue and watch triggers have in common: one runner
// for each trigger, its status, and calls through the router.
package trigger

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Host is what triggers run on.
type Host struct {
	Store  store.Store
	Cache  *store.Cache
	Router Router
	// Grace is how long the calls in flight may take to finish when the server stops.
	Grace time.Duration
	// KeepWaiting, if set, ends the Grace early by returning false.
	KeepWaiting func(waited time.Duration) bool
	// Replicated is set if another replica may take the triggers over.
	Replicated bool
}

// CutShort is for a server that has begun to stop. It calls abandon if KeepWaiting says so before ctx ends.
func (h Host) CutShort(ctx context.Context, abandon func()) {
	if h.KeepWaiting == nil {
		return
	}
	for began := time.Now(); h.KeepWaiting(time.Since(began)); {
		select {
		case <-ctx.Done():
			return
		case <-time.After(20 * time.Millisecond):
		}
	}
	abandon()
}

// Runner does the work of one kind of trigger.
type Runner[T api.Object] interface {
	// Refuse says why a valid trigger cannot run here, or is nil.
	Refuse(trigger T) error
	// Run serves a trigger until ctx ends, and then waits for its calls in flight. The trigger's
	// next run may begin meanwhile.
	Run(ctx context.Context, trigger T, run *Run)
}

// Waiter is a Runner that has something to do for a trigger that is paused or blocked.
type Waiter[T api.Object] interface {
	// Wait calls report once the trigger's status may say why it does not run.
	Wait(ctx context.Context, trigger T, report func())
}

// Supervise keeps one run going for each trigger of type T that is not paused and has all that it refers to,
// and begins another when its spec or its Secret changes. It returns once ctx and all runs have ended.
func Supervise[T api.Object](ctx context.Context, host Host, runner Runner[T]) {
	calls, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	s := &supervisor[T]{
		host: host, runner: runner, calls: calls, queue: store.NewQueue(), records: map[api.Key]*record{},
	}
	var none T
	s.queue.Follow(ctx, host.Cache, api.KindOf(none),
		api.KindFunction, api.KindFunctionRevision, api.KindWorkflow, api.KindSecret)
	s.queue.Run(ctx, 4, s.reconcile)

	defer time.AfterFunc(host.Grace, abandon).Stop()
	go host.CutShort(calls, abandon)
	s.runs.Wait()
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	for key, record := range s.records {
		if obj := host.Cache.Lookup(key); obj != nil && obj.GetUID() == record.uid {
			if err := record.save(last, host.Store, obj); err != nil {
				slog.Warn("cannot save a trigger's last status", "object", key.Path(), "error", err)
			}
		}
	}
}

type supervisor[T api.Object] struct {
	host   Host
	runner Runner[T]
	calls  context.Context // Outlives the runs, so that stopping one cuts no call short.
	queue  store.Queue
	runs   sync.WaitGroup

	mu      sync.Mutex
	records map[api.Key]*record
}

func (s *supervisor[T]) reconcile(ctx context.Context, key api.Key) error {
	obj := s.host.Cache.Lookup(key)
	record := s.recordOf(key, obj)
	if record == nil {
		return nil
	}
	trigger := obj.(T)
	if inputs := s.inputs(trigger); inputs != record.inputs {
		record.inputs = inputs
		s.restart(ctx, trigger, record)
	}
	if wait := record.untilDue(obj); wait > 0 {
		s.queue.AddAfter(key, wait)
		return nil
	}
	return record.save(ctx, s.host.Store, obj)
}

// recordOf also ends the run of a trigger that has gone, or been replaced by another of the same name.
func (s *supervisor[T]) recordOf(key api.Key, obj api.Object) *record {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.records[key]; old != nil && (obj == nil || obj.GetUID() != old.uid) {
		old.stop()
		delete(s.records, key)
	}
	if obj != nil && s.records[key] == nil {
		s.records[key] = newRecord(obj, func() { s.queue.Add(key) })
	}
	return s.records[key]
}

// inputs changes whenever a run must begin again. A change to the function is not among
// them: the router follows that.
func (s *supervisor[T]) inputs(trigger T) string {
	inputs := fmt.Sprint(trigger.GetGeneration(), api.PauseOf(trigger))
	for _, key := range store.References(trigger) {
		switch other := s.host.Cache.Lookup(key); {
		case other == nil:
			inputs += " no " + key.Path()
		case key.Kind == api.KindSecret:
			inputs += " " + other.GetResourceVersion()
		}
	}
	return inputs
}

func (s *supervisor[T]) restart(ctx context.Context, trigger T, record *record) {
	record.stop()
	ctx, record.stop = context.WithCancel(ctx)
	run := &Run{trigger: trigger, record: record, host: s.host, current: ctx, calls: s.calls}
	if api.PauseOf(trigger) != api.NotPaused {
		// A paused timer waits for no tick, so it has missed none when it is resumed.
		run.UpdateStatus(func(status *api.TriggerStatus) { status.NextRun = nil })
		s.wait(ctx, trigger, run, paused(trigger))
		return
	}
	if blocker, found := s.blocker(trigger); found {
		s.wait(ctx, trigger, run, blocker)
		return
	}
	s.runs.Go(func() { s.runner.Run(ctx, trigger, run) })
}

func (s *supervisor[T]) wait(ctx context.Context, trigger T, run *Run, why metav1.Condition) {
	if waiter, ok := s.runner.(Waiter[T]); ok {
		s.runs.Go(func() { waiter.Wait(ctx, trigger, func() { run.setReady(why) }) })
		return
	}
	run.setReady(why)
}

func (s *supervisor[T]) blocker(trigger T) (metav1.Condition, bool) {
	if err := api.Validate(trigger); err != nil {
		return store.Condition(api.ConditionReady, false, "Invalid", err.Error()), true
	}
	if err := s.runner.Refuse(trigger); err != nil {
		return store.Condition(api.ConditionReady, false, "NotSupported", err.Error()), true
	}
	for _, key := range store.References(trigger) {
		if s.host.Cache.Lookup(key) == nil {
			message := fmt.Sprintf("%s %q does not exist; the trigger starts when it does", key.Kind.Noun(), key.Name)
			return store.Condition(api.ConditionReady, false, string(key.Kind)+"NotFound", message), true
		}
	}
	return metav1.Condition{}, false
}

func paused(trigger api.Object) metav1.Condition {
	cause := map[api.Pause]string{
		api.PausedByUser: "paused", api.PausedByRestore: "paused by a restore", api.PausedInPreview: "paused in a preview",
	}[api.PauseOf(trigger)]
	message := cause + "; start it with: " + api.ResumeCommand(trigger)
	return store.Condition(api.ConditionReady, false, api.ReasonPaused, message)
}
