package router

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

const reconnectDelay = 200 * time.Millisecond

// Follow keeps the table current until ctx ends. While the executor is away the last
// table serves, and requests that need a new instance wait.
func (rt *Router) Follow(ctx context.Context) {
	for announced := false; ctx.Err() == nil; {
		stream, err := rt.config.Connect(ctx)
		if err == nil {
			announced, err = false, rt.follow(ctx, stream)
		}
		if !announced && ctx.Err() == nil {
			slog.Warn("no connection to the executor", "error", err)
			announced = true
		}
		select {
		case <-time.After(reconnectDelay):
		case <-ctx.Done():
		}
	}
}

func (rt *Router) follow(ctx context.Context, stream *table.RouterEnd) error {
	var reporting sync.WaitGroup
	defer reporting.Wait()
	connected, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(connected, stream.Close)
	defer rt.markExecutorGone()
	for first := true; ; first = false {
		update, err := stream.Receive()
		if err != nil {
			return err
		}
		rt.apply(ctx, update)
		if first {
			rt.reporter.connected.Store(true)
			reporting.Go(func() {
				defer cancel()
				rt.reporter.run(connected, stream)
			})
		}
	}
}

// markExecutorGone lets the waiting requests have the instances that nobody can replace now.
func (rt *Router) markExecutorGone() {
	rt.reporter.connected.Store(false)
	for _, f := range rt.reporter.activeFunctions() {
		f.mu.Lock()
		f.dispatch()
		f.mu.Unlock()
	}
}

func (rt *Router) apply(ctx context.Context, update *table.Update) {
	if len(update.Died)+len(update.Withdrawn) > 0 {
		for _, f := range rt.reporter.activeFunctions() {
			f.recordDeaths(update.Died)
			f.recordWithdrawn(update.Withdrawn)
		}
	}
	var compiled []*route
	for _, entry := range update.Routes {
		if r, err := compile(entry); err != nil {
			slog.Error("cannot serve a route", "route", entry.Key.String(), "error", err)
		} else {
			compiled = append(compiled, r)
		}
	}

	rt.mu.Lock()
	earlier := rt.affectedRoutes(update)
	if update.Full {
		rt.routes = newRoutes()
		update.RemovedFunctions = rt.unlisted(update.Functions)
	}
	rt.applyFunctions(update)
	rt.access.Update(ctx, update)
	for _, key := range update.RemovedRoutes {
		rt.routes.remove(key)
	}
	for _, r := range compiled {
		rt.routes.put(r)
	}
	for _, old := range earlier {
		if latest := rt.routes.byKey[old.Key]; latest == nil || latest.Path != old.Path {
			rt.meters.forgetRoute(old)
		}
	}
	rt.mu.Unlock()

	rt.followSites(ctx, update)
	if rt.config.Login != nil {
		rt.config.Login.Update(update.Login)
	}
	rt.reporter.listRequests.Store(update.ListRequests)
	rt.reporter.applied.Store(update.Seq)
	rt.reporter.reportNow()
	select {
	case <-rt.ready:
	default:
		close(rt.ready)
	}
}

// affectedRoutes returns, as they are now, the routes that an update may change or remove.
func (rt *Router) affectedRoutes(update *table.Update) (affected []*route) {
	if update.Full {
		return slices.Collect(maps.Values(rt.routes.byKey))
	}
	for _, key := range update.RemovedRoutes {
		affected = append(affected, rt.routes.byKey[key])
	}
	for _, entry := range update.Routes {
		affected = append(affected, rt.routes.byKey[entry.Key])
	}
	return slices.DeleteFunc(affected, func(r *route) bool { return r == nil })
}

func (rt *Router) unlisted(entries []*table.Function) []table.Key {
	unlisted := maps.Clone(rt.functions)
	for _, entry := range entries {
		delete(unlisted, entry.Key)
	}
	return slices.Collect(maps.Keys(unlisted))
}

func (rt *Router) applyFunctions(update *table.Update) {
	for _, entry := range update.Functions {
		f := rt.functions[entry.Key]
		if f == nil {
			f = &function{key: entry.Key, reporter: &rt.reporter, sampling: newSampling()}
			rt.functions[entry.Key] = f
		}
		f.update(entry, rt.config.Name)
		rt.tools[entry.Key] = entry.Tool
		if entry.Tool == nil {
			delete(rt.tools, entry.Key)
		}
	}
	for _, key := range update.RemovedFunctions {
		if f := rt.functions[key]; f != nil {
			// The reporter holds on to it for as long as it has requests in flight.
			f.update(&table.Function{Key: key, Problem: "the function has been deleted"}, rt.config.Name)
			delete(rt.functions, key)
			delete(rt.tools, key)
			rt.meters.forget(key)
		}
	}
}
