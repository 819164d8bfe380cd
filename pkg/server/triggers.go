package server

import (
	"context"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/trigger"
	"fission.local/fission/pkg/server/internal/background/trigger/queue"
	"fission.local/fission/pkg/server/internal/background/trigger/timer"
	"fission.local/fission/pkg/server/internal/controller/canary"
	"fission.local/fission/pkg/server/internal/executor"
)

// startTriggers adds the triggers, asynchronous calls, workflow runs and canaries to a controller's group.
// The caller closes the queues once the group has ended.
func (in installation) startTriggers(ctx context.Context, group *errgroup.Group, parts controllerParts) *queue.Queues {
	calls := in.metrics.Counter("fission_trigger_calls_total", "Calls that timers, queues and watches have made.", "kind",
		"failed")
	routers := executor.Client{Peer: in.executor}
	router := trigger.Router{
		Peer: in.router, Transport: parts.toRouter, Expose: routers.Expose, Run: routers.Run,
		Called: func(kind api.Kind, err error) {
			calls.WithLabelValues(string(kind), strconv.FormatBool(err != nil)).Inc()
		},
	}
	host := trigger.Host{
		Store: parts.store, Cache: parts.cache, Router: router, Grace: controlGrace, Replicated: parts.cluster != nil,
		KeepWaiting: parts.keepWaiting,
	}
	parts.runs.Store = parts.store
	stored := parts.calls
	queues := queue.New(host, queue.Config{
		Dir: filepath.Join(parts.dir, topicsFolder), Cluster: parts.cluster, Limits: in.Limits, Brokers: in.brokers(),
		Calls: stored,
	})
	for _, run := range []func(){
		func() { queues.Run(ctx) },
		func() { stored.Run(ctx, host, queues) },
		func() { parts.runs.Run(ctx, host, in.metrics) },
		func() { timer.Run(ctx, host, stored) },
		func() { trigger.Supervise(ctx, host, parts.watches) },
		func() {
			canary.Run(ctx, canary.Config{Store: parts.store, Cache: parts.cache, Live: routers.Live, Await: routers.Sync})
		},
	} {
		group.Go(func() error { run(); return nil })
	}
	return queues
}
