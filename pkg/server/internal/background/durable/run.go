package durable

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// Job is a worker's hold on an item. The hold ends if the item is updated or deleted, and the job then has no effect.
type Job[R Record] struct {
	Record  R
	Payload []byte

	queue *Queue[R]
	item  ref
	abort context.CancelFunc
	shown bool
}

type runner[R Record] struct {
	work func(context.Context, *Job[R])
	// serving ends when the server is told to stop, and inFlight when its grace is used up.
	serving, inFlight context.Context
	workers           sync.WaitGroup
}

// Run calls work for each item as it comes due, until ctx ends and the jobs have ended, for which they get a grace.
// An item whose job ends without Finish is as it was before, or as Append has left it, and is due again.
func (q *Queue[R]) Run(ctx context.Context, grace time.Duration, work func(ctx context.Context, job *Job[R])) {
	inFlight, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	r := &runner[R]{work: work, serving: ctx, inFlight: inFlight}
	q.mu.Lock()
	q.runner = r
	for _, g := range q.groups {
		q.dispatch(g)
	}
	q.mu.Unlock()

	for ctx.Err() == nil {
		switch more, err := q.expire(); {
		case err != nil:
			slog.Error("a durable queue cannot use its storage", "error", err)
			sleep(ctx, 5*time.Second)
		case !more:
			sleep(ctx, time.Minute)
		}
	}

	q.mu.Lock()
	q.runner = nil
	q.mu.Unlock()
	defer time.AfterFunc(grace, abandon).Stop()
	r.workers.Wait()
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-time.After(pause):
	case <-ctx.Done():
	}
}

// dispatch starts the items that are due, and sets the timer for the next. It needs q.mu.
func (q *Queue[R]) dispatch(g *group) {
	if q.runner == nil || q.store == nil || q.closed || q.runner.serving.Err() != nil {
		return
	}
	for limit := q.config.Workers(g.Group); g.workers < limit && g.waiting.Len() > 0; {
		s, e := g.waiting.first()
		if delay := time.Until(time.UnixMicro(e.at)); delay > 0 {
			// Timers stand still while a machine is suspended, so look at the clock again now and then.
			q.setTimer(g, min(delay, 5*time.Minute))
			return
		}
		g.waiting.remove(e)
		q.start(g, s)
	}
}

func (q *Queue[R]) setTimer(g *group, delay time.Duration) {
	if g.timer != nil {
		g.timer.Reset(delay)
		return
	}
	g.timer = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.dispatch(g)
	})
}

func (g *group) stopTimer() {
	if g.timer != nil {
		g.timer.Stop()
	}
}

func (q *Queue[R]) start(g *group, s slot) {
	r := q.runner
	ctx, abort := context.WithCancel(r.inFlight)
	latest, isFresh := q.fresh[s]
	job := &Job[R]{Record: latest.record, queue: q, item: q.index.refOf(s), abort: abort}
	q.jobs[s] = job
	g.workers++
	r.workers.Go(func() {
		defer abort()
		for ctx.Err() == nil && r.serving.Err() == nil {
			err := job.read(!isFresh)
			if err == nil {
				r.work(ctx, job)
				break
			}
			if ctx.Err() == nil {
				slog.Warn("cannot read a durable queue's next item", "owner", g.Name, "error", err)
				sleep(r.serving, 3*time.Second)
			}
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		job.putBack()
		g.workers--
		q.dispatch(g)
		q.dropIfEmpty(g)
	})
}

func (j *Job[R]) read(withRecord bool) error {
	keys := []key{payloads.of(j.item.number)}
	if withRecord {
		keys = append(keys, records.of(j.item.number))
	}
	values, err := j.queue.store.get(keys...)
	if err != nil {
		return err
	}
	j.Payload = values[0]
	switch {
	case !withRecord:
		return nil
	case values[1] == nil:
		return errors.New("its record is missing")
	}
	return json.Unmarshal(values[1], &j.Record)
}

// interrupt takes an item from its worker, if it has one. It needs q.mu.
func (q *Queue[R]) interrupt(s slot) {
	if job := q.jobs[s]; job != nil {
		job.abort()
		delete(q.jobs, s)
	}
}

// holds needs q.mu.
func (j *Job[R]) holds() bool { return j.queue.jobs[j.item.slot] == j && !j.queue.closed }

// putBack needs q.mu.
func (j *Job[R]) putBack() {
	q, s := j.queue, j.item.slot
	if !j.holds() {
		return
	}
	delete(q.jobs, s)
	if j.shown {
		q.set(s, j.Record, q.fresh[s].written)
		return
	}
	if q.fresh[s].stored {
		delete(q.fresh, s)
	}
	g := q.groupByID[q.index.at(s).group] // Append may have moved it from the worker's.
	q.schedule(g, s)
	q.dispatch(g)
}

// Show changes the record in memory alone, until the job ends. Its state must be Running, Waiting or Retrying.
func (j *Job[R]) Show(record R) {
	q := j.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.holds() {
		j.shown = true
		q.set(j.item.slot, record, q.fresh[j.item.slot].written)
	}
}

// Finish ends the job, and stores the record and the result, if there is one. It does not wait for the disk: if the
// write is lost, the item runs again.
// If the item grows and there is no space, it returns a *FullError and the job goes on.
func (j *Job[R]) Finish(record R, result []byte) error {
	q, summary := j.queue, record.Summary()
	value, err := json.Marshal(record)
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !j.holds() {
		return nil
	}
	if growth := summary.Bytes - int64(q.index.at(j.item.slot).bytes); growth > 0 {
		if err := q.freeSpace(summary.Group.Owner, growth, 0); err != nil {
			return err
		}
	}
	delete(q.jobs, j.item.slot)
	q.set(j.item.slot, record, q.save(j.item, value, nil, result))
	return nil
}
