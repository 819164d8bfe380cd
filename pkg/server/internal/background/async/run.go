package async

import (
	"context"
	"log/slog"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
	"fission.local/fission/pkg/server/internal/background/trigger"
)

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
	began  time.Time
	// serving ends when the server is told to stop.
	serving context.Context
}

// afterRelease is the most that a call then waits for its next attempt. The routers have the release by then.
const afterRelease = time.Second

// Run makes the calls as they come due, until ctx ends and those in flight have finished.
func (c *Calls) Run(ctx context.Context, host trigger.Host, topics Topics) {
	r := &runner{Calls: c, host: host, topics: topics, began: time.Now(), serving: ctx}
	trigger.OnRelease(ctx, host.Cache, func(function api.Reference) {
		released := func(g durable.Group) bool { return g.Namespace == function.Namespace && g.Target == function.Name }
		if err := c.queue.Hurry(released, time.Now().Add(afterRelease)); err != nil && ctx.Err() == nil {
			slog.Warn("cannot make a function's calls due after its release", "function", function.Name, "error", err)
		}
	})
	wanted, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	defer context.AfterFunc(ctx, func() { host.CutShort(wanted, abandon) })()
	c.queue.Run(ctx, host.Grace, func(ctx context.Context, job *durable.Job[record]) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(wanted, cancel)()
		(&worker{runner: r, job: job, record: job.Record}).run(ctx)
	})
}
