package async

import (
	"context"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/trigger"
)

// maxWorkers is the most calls of one function that are with the router at once.
const maxWorkers = 64

// Topics is how results reach brokers.
type Topics interface {
	// Publish stores a message on a topic of the built-in broker.
	Publish(ctx context.Context, namespace, topic string, message api.Message) error
	// Respond publishes the answer to a trigger's call on its response topic.
	Respond(ctx context.Context, obj *api.MessageQueueTrigger, call trigger.Call, answer trigger.Answer) error
}

type runner struct {
	*Calls
	host   trigger.Host
	topics Topics
	// serving ends when the server is told to stop, and inFlight when its grace is used up.
	serving, inFlight context.Context
	workers           sync.WaitGroup
}

// Run makes the calls as they come due, until ctx ends and those in flight have finished.
func (c *Calls) Run(ctx context.Context, host trigger.Host, topics Topics) {
	inFlight, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	r := &runner{Calls: c, host: host, topics: topics, serving: ctx, inFlight: inFlight}
	c.mu.Lock()
	c.runner = r
	for _, q := range c.queues {
		c.startWorkers(q)
	}
	c.mu.Unlock()
	for ticks := time.Tick(time.Minute); ctx.Err() == nil; {
		c.expire()
		select {
		case <-ticks:
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	c.runner = nil
	c.mu.Unlock()
	defer time.AfterFunc(host.Grace, abandon).Stop()
	r.workers.Wait()
}

// schedule puts a call where its state says that it belongs. It needs c.mu.
func (c *Calls) schedule(next *call) {
	q := next.queue
	switch delay := time.Until(next.Due); {
	case next.disposable():
		q.disposable = append(q.disposable, next)
	case q == nil || next.State != api.CallWaiting || next.attempt != nil:
	case delay > 0:
		next.interrupt()
		// Timers stand still while a machine is suspended, so look at the clock again now and then.
		next.timer = time.AfterFunc(min(delay, 5*time.Minute), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.schedule(next)
		})
	default:
		q.due = append(q.due, next)
		c.startWorkers(q)
	}
}

func (c *Calls) startWorkers(q *queue) {
	for r := c.runner; r != nil && q.workers < maxWorkers && len(q.due) > 0; {
		next := q.due[0]
		q.due[0], q.due = nil, q.due[1:]
		if next.queue == nil || next.State != api.CallWaiting || next.attempt != nil {
			continue
		}
		if time.Until(next.Due) > 0 {
			c.schedule(next)
			continue
		}
		ctx, abort := context.WithCancel(r.inFlight)
		next.attempt = &attempt{abort}
		q.workers++
		w := &worker{runner: r, call: next, attempt: next.attempt, record: next.record}
		r.workers.Go(func() {
			defer abort()
			w.run(ctx)
			c.mu.Lock()
			defer c.mu.Unlock()
			q.workers--
			c.startWorkers(q)
		})
	}
}
