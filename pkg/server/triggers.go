package server

import (
	"context"
	"net/http"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/brokers"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/async"
	"fission.local/fission/pkg/server/internal/canary"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/executor"
	"fission.local/fission/pkg/server/internal/trigger"
	"fission.local/fission/pkg/server/internal/trigger/queue"
	"fission.local/fission/pkg/server/internal/trigger/timer"
	"fission.local/fission/pkg/server/internal/web"
)

// startTriggers adds the triggers, asynchronous calls and canaries to a controller's group, and
// their routes to its mux. The caller closes the queues once the group has ended.
func (in installation) startTriggers(
	ctx context.Context, group *errgroup.Group, mux *http.ServeMux, parts controllerParts,
) *queue.Queues {
	calls := in.metrics.Counter("fission_trigger_calls_total", "Calls that timers, queues and watches have made.", "kind",
		"failed")
	routers := executor.Client{Peer: in.executor}
	router := trigger.Router{
		Peer: in.router, Transport: parts.toRouter, Offer: routers.Offer,
		Called: func(kind api.Kind, err error) {
			calls.WithLabelValues(string(kind), strconv.FormatBool(err != nil)).Inc()
		},
	}
	host := trigger.Host{
		Store: parts.store, Cache: parts.cache, Router: router, Grace: controlGrace, Replicated: parts.cluster != nil,
	}
	stored := parts.calls
	queues := queue.New(host, queue.Config{
		Dir: filepath.Join(parts.dir, topicsFolder), Cluster: parts.cluster, Limits: in.Limits, Brokers: in.brokers(),
		Calls: stored,
	})
	for _, run := range []func(){
		func() { queues.Run(ctx) },
		func() { stored.Run(ctx, host, queues) },
		func() { timer.Run(ctx, host, stored) },
		func() { trigger.Supervise(ctx, host, parts.watches) },
		func() {
			canary.Run(ctx, canary.Config{Store: parts.store, Cache: parts.cache, Live: routers.Live, Await: routers.Sync})
		},
	} {
		group.Go(func() error { run(); return nil })
	}

	topics := web.Require(parts.apiToken, queues.Handler(ctx))
	mux.Handle(api.TopicsPath, topics)
	mux.Handle(api.TopicsPath+"/", topics)
	mux.Handle(queue.PublishPath, queues.PublishHandler(in.controller.Token))
	management := web.Require(parts.apiToken, stored.Handler())
	mux.Handle(api.CallsPath, management)
	mux.Handle(api.CallsPath+"/", management)
	mux.Handle("GET /v2/traffic", web.Require(parts.apiToken, in.trafficHandler(parts.cache, stored)))
	mux.Handle(async.IntakePath, web.Require(in.controller.Token, stored.Intake()))
	return queues
}

// triggerPolicy adds warnings about triggers that will not run, or that have settings with no effect.
type triggerPolicy struct {
	driver.Policy
	watches trigger.Runner[*api.KubernetesWatchTrigger]
	brokers brokers.Defaults
}

func (p triggerPolicy) Admit(obj api.Object, environment *api.Environment) ([]string, error) {
	warnings, err := p.Policy.Admit(obj, environment)
	switch obj := obj.(type) {
	case *api.MessageQueueTrigger:
		_, ignored, refusal := p.brokers.For(&obj.Spec)
		if refusal != nil {
			ignored = []string{refusal.Error()}
		}
		warnings = append(warnings, ignored...)
	case *api.KubernetesWatchTrigger:
		if refusal := p.watches.Refuse(obj); refusal != nil && len(warnings) == 0 {
			warnings = []string{refusal.Error()}
		}
	}
	return warnings, err
}
