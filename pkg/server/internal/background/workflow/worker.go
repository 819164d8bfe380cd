package workflow

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/workflow/machine"
	"fission.local/fission/pkg/server/internal/observe/metrics"
)

const (
	// linger is the longest wait for which a run keeps its worker.
	linger = 100 * time.Millisecond
	// afterTrouble is the wait before a run that could not be read or written is tried again.
	afterTrouble = time.Second
)

type runner struct {
	*Engine
	host  trigger.Host
	began time.Time
	// serving ends when the server is told to stop.
	serving context.Context
	steps   *prometheus.CounterVec
}

// Run takes the runs on as they come due, until ctx ends and the calls in flight have been answered and stored.
func (e *Engine) Run(ctx context.Context, host trigger.Host, registry *metrics.Registry) {
	r := &runner{Engine: e, host: host, began: time.Now(), serving: ctx, steps: e.register(registry)}
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	sweeping.Go(func() { e.sweep(ctx) })
	wanted, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { host.CutShort(wanted, abandon) })()
	e.queue.Run(ctx, host.Grace, func(ctx context.Context, job *durable.Job[record]) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(wanted, cancel)()
		s, done := e.open(job.Record.Namespace, job.Record.Name)
		defer done()
		slots, release := e.slots.use(job.Record.Summary().Group.Owner, newSlots)
		defer release()
		w := &worker{
			runner: r, session: s, identity: job.Record.identity, slots: slots,
			calls: map[attempt]context.CancelFunc{}, returned: make(chan machine.Fact, maxCalls),
		}
		w.work(ctx)
	})
}

func newSlots() *semaphore.Weighted { return semaphore.NewWeighted(maxCalls) }

// worker takes a run on until it has nothing to do but wait.
type worker struct {
	*runner
	identity
	session *session
	slots   *semaphore.Weighted // Its workflow's.
	// calls are those that it has in hand, until their answers are on disk. It is the session's map too.
	calls map[attempt]context.CancelFunc
	// returned gets a fact for each call, which has no Kind if there is no answer. unsaved are those taken from it.
	returned chan machine.Fact
	unsaved  []machine.Fact
}

func (w *worker) work(ctx context.Context) {
	stopping := w.serving.Done()
	for {
		var changed <-chan struct{}
		wake := time.Now().Add(afterTrouble)
		err := w.session.locked(func(s *session) error {
			if s.item.Record.UID != w.UID {
				return notFound(w.Namespace, w.Name)
			}
			if err := w.advance(ctx, s); err != nil {
				return err
			}
			changed, wake = s.changed.Next(), s.run.Wake()
			if s.run.Phase.Finished() {
				wake = time.Now().Add(time.Hour)
			}
			return nil
		})
		idle := len(w.calls) == 0 && (w.serving.Err() != nil || time.Until(wake) > linger)
		switch {
		case apierrors.IsNotFound(err), err == nil && idle, err != nil && w.serving.Err() != nil:
			return
		case err != nil:
			w.report(err.Error())
		}
		select {
		case fact := <-w.returned:
			w.unsaved = append(w.unsaved, fact)
		case <-changed:
		case <-time.After(min(time.Until(wake), time.Minute)): // Timers stand still while a machine is suspended.
		case <-stopping:
			stopping = nil
		case <-ctx.Done():
			return
		}
	}
}

// advance stores the answers that have come in one write, and only then begins the calls that follow from it.
func (w *worker) advance(ctx context.Context, s *session) error {
	for len(w.returned) > 0 {
		w.unsaved = append(w.unsaved, <-w.returned)
	}
	s.calls = w.calls
	if err := s.commit(w.clock(s)...); err != nil { // It is apart, so that a run can time out where no answer fits.
		return err
	}
	if err := s.commit(w.unsaved...); err != nil {
		return err
	}
	if len(w.unsaved) > 0 || len(w.calls) == 0 {
		s.trouble = ""
	}
	for _, fact := range w.unsaved {
		delete(w.calls, attempt{fact.Step, fact.Attempt})
	}
	w.unsaved = nil
	for call := range s.run.Calls() {
		if len(w.calls) == maxCalls || w.serving.Err() != nil {
			break
		}
		if key := (attempt{call.Step, call.Attempt}); w.calls[key] == nil {
			wanted, withdraw := context.WithCancel(w.serving)
			w.calls[key] = withdraw
			st := step{worker: w, Call: call, revision: s.run.Revisions[call.Task.Function.Name], cause: s.origin.Cause}
			go func() {
				defer withdraw()
				defer context.AfterFunc(ctx, withdraw)()
				w.returned <- st.make(ctx, wanted)
			}()
		}
	}
	return nil
}

// clock tells a run the time. Its default timeout begins again when the server starts,
// so that a weekend for which that was down ends no run.
func (r *runner) clock(s *session) []machine.Fact {
	overdue := !now().Before(s.run.Deadline) && s.origin.Spec.Timeout.Or(0) == 0
	if overdue && time.Since(r.began) < machine.DefaultTimeout {
		return []machine.Fact{{Kind: machine.Resumed}, {Kind: machine.Clock}}
	}
	return []machine.Fact{{Kind: machine.Clock}}
}

// report puts what holds the run up in its status, until it next goes on.
func (w *worker) report(trouble string) {
	s := w.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.trouble == "" {
		slog.Warn("a workflow run is held up", "run", w.id(), "cause", trouble)
	}
	s.trouble = trouble
}
