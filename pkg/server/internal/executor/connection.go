package executor

import (
	"context"
	"maps"
	"time"

	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

// ServeRouter keeps one router's table current, and takes in its reports, until the
// stream breaks or ctx ends.
func (e *Executor) ServeRouter(ctx context.Context, name string, stream *table.ExecutorEnd) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, stream.Close)
	c := connection{e, name, &router{stream: stream, updates: make(chan *table.Update, backlog)}}
	select {
	case <-e.loop.ready: // An earlier table would lack instances that are serving.
	case <-ctx.Done():
		return
	}
	e.loop.post(c.open)
	defer e.loop.post(c.close)
	go func() {
		defer cancel()
		for {
			select {
			case update := <-c.updates:
				if stream.Send(update) != nil {
					return
				}
			case <-ctx.Done():
				return
			case <-e.loop.stopped:
				return
			}
		}
	}()
	for {
		report, err := stream.Receive()
		if err != nil || e.loop.do(func() { c.takeReport(report) }) != nil {
			return
		}
	}
}

// connection is one router's stream. Its methods run on the executor's goroutine.
type connection struct {
	e    *Executor
	name string
	*router
}

func (c connection) open() {
	routers := &c.e.routers
	if earlier := routers.byName[c.name]; earlier != nil && earlier.stream != nil {
		earlier.stream.Close()
	}
	routers.byName[c.name] = c.router
	whole := &table.Update{
		Seq: routers.seq, Full: true, ListRequests: len(routers.listeners) > 0, Routes: c.e.routes.served(),
		Login: routers.login, Trials: routers.openTrials(),
	}
	for _, f := range c.e.functions.byKey {
		if f.entry != nil {
			whole.Functions = append(whole.Functions, f.entry)
		}
	}
	c.updates <- whole
}

func (c connection) close() {
	c.takeReport(&table.Report{})
	if routers := &c.e.routers; routers.byName[c.name] == c.router {
		delete(routers.byName, c.name)
		routers.expect(routers.expected)
	}
}

func (c connection) takeReport(report *table.Report) {
	functions := &c.e.functions
	earlierAck := c.ack
	if c.ack != report.Ack {
		c.ack = report.Ack
		functions.touchActive(isDraining)
	}
	if !maps.Equal(c.issuers, report.Issuers) {
		c.issuers = report.Issuers
		c.e.routes.setIssuers(c.e.routers.byName)
	}
	earlier := c.uses
	c.uses = usesByFunction(report)
	for _, uses := range []map[driver.Key]table.Use{earlier, c.uses} {
		for key := range uses {
			if functions.byKey[key] != nil {
				functions.touch(key)
				c.e.events.changed.Raise()
			}
		}
	}
	// A call may end after its function or its route has been deleted, and must then leave no count behind.
	existing := func(key table.Key) *function {
		if f := functions.byKey[driver.Key(key)]; f != nil && f.object != nil {
			return f
		}
		return nil
	}
	for _, timing := range report.Timings {
		if f := existing(timing.Function.WithoutRevision()); f != nil {
			f.traffic.addTiming(timing, time.Now())
		}
	}
	for _, calls := range report.Calls {
		key := table.Key{Namespace: calls.Namespace, Name: calls.Function}
		if f := existing(key.WithoutRevision()); f != nil {
			f.traffic.addCalls(calls, time.Now())
		}
		if f := existing(key); f != nil {
			c.e.routes.forgetDeleted(f)
			f.addCalls(calls)
			if f.callHealth.since != 0 && earlierAck >= f.callHealth.since {
				f.callHealth.add(calls)
				functions.touch(f.key)
			}
		}
	}
	c.e.routers.tellListeners(report.Requests)
	c.e.routers.takeTrialResults(c.name, report.Tried)
}
