// Package controller serves the /v2 REST API. It keeps nothing of its own: objects are in
// the store, and what is running is the executor's to tell.
package controller

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/keyed"
	"fission.local/fission/pkg/server/internal/observe/logs"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// Config configures a Controller.
type Config struct {
	// Info describes the installation. The controller adds the build and the time.
	Info       api.ServerInfo
	Limits     limits.Limits
	Store      store.Store
	Cache      *store.Cache
	Policy     driver.Policy
	Archives   *archive.Store
	Logs       *logs.Store
	Revisions  *revision.Recorder
	Publisher  Publisher
	Builder    Builder
	State      *keyed.Service
	CountCalls func(namespace string) ([]api.CallCounts, error)
	// Journal holds the writes that would undo a change, while that is being stored.
	Journal statefile.File
	// Router is the routers' internal listener.
	Executor, Router web.Peer
	WorkflowURL      string
}

// Publisher is the executor, which passes what is stored on to the routers.
type Publisher interface {
	// Propose has the functions of a change tried before it is stored, and returns those that fail.
	// If none does, they switch at the Release with the same id. Hold conflicts if it is superseded by then.
	Propose(ctx context.Context, id string, change api.ChangeSet) ([]api.RolloutFailure, error)
	// Hold keeps changes to some objects from being served, until Release or the end of the lease.
	Hold(ctx context.Context, id string, keys []api.Key, lease time.Duration) error
	// Release ends a hold, or every hold for the id "all", and returns once every router serves the writes.
	// It tries the functions that they change, except the rollout's, and returns those that have failed.
	Release(ctx context.Context, id string, writes []store.Write, rollout api.Rollout) ([]api.RolloutFailure, error)
	// Await does what api.Client.AwaitChange describes.
	Await(ctx context.Context, functions []api.Reference, follow func(api.BuildProgress)) ([]api.RolloutFailure, error)
}

// Controller answers the API's requests.
type Controller struct {
	Config
	// changing is the lock under which a change is checked and stored. It guards unfinished.
	changing *semaphore.Weighted
	// unfinished is the id of the change that the journal may hold, or "". It is "all" for the last controller's.
	unfinished string
	uploads    uploads
	// ownDeletions has the UIDs of functions: see noteDeletion.
	ownDeletions sync.Map
}

// New returns a controller.
func New(config Config) *Controller {
	return &Controller{Config: config, changing: semaphore.NewWeighted(1), unfinished: "all", uploads: newUploads()}
}

// Routes are the controller's part of the API. Streams end with ctx.
func (c *Controller) Routes(ctx context.Context) apiserver.Routes {
	executor := web.Until(ctx, c.Executor.Proxy("the executor", "/v2", "/v1"))
	routes := apiserver.Routes{
		"GET /v2/info":       web.Handler(c.info),
		"POST /v2/changes":   web.Until(ctx, web.Handler(c.serveChange)),
		"POST /v2/rollouts":  web.Until(ctx, web.Handler(c.serveRollout)),
		invokePrefix:         web.Handler(c.invoke),
		workflowPrefix + "/": c.workflowProxy(),

		"GET /v2/functions/{name}/logs": web.Until(ctx, web.Handler(c.logs)),
		"GET /v2/functions/{name}/run":  executor,
		"GET /v2/logs":                  web.Until(ctx, web.Handler(c.logs)),
		"GET /v2/traffic":               web.Handler(c.traffic),
		"GET /v2/live":                  web.Until(ctx, narrowed(c.Executor, narrowLive)),
		"GET /v2/requests":              web.Until(ctx, narrowed(c.Executor, narrowRequest)),
		"DELETE /v2/pods/{name}":        executor,

		"GET /v2/archives":            web.Handler(c.listArchives),
		"POST /v2/archives":           web.Handler(c.uploadArchive),
		"GET /v2/archives/{id}":       c.ForHolders(web.Handler(c.downloadArchive)),
		"POST /v2/archives/{id}/keep": c.ForHolders(web.Handler(c.keepArchive)),
		"DELETE /v2/archives/{id}":    c.ForHolders(web.Handler(c.deleteArchive)),
	}
	for _, kind := range api.Kinds() {
		o := objects{c, kind}
		routes["GET "+kind.Path()] = web.Until(ctx, web.Handler(o.list))
		routes["POST "+kind.Path()] = web.Handler(o.create)
		routes["GET "+kind.Path()+"/{name}"] = web.Handler(o.get)
		routes["PUT "+kind.Path()+"/{name}"] = web.Handler(o.update)
		routes["DELETE "+kind.Path()+"/{name}"] = web.Handler(o.delete)
	}
	return routes
}

func (c *Controller) info(w http.ResponseWriter, _ *http.Request) error {
	info := c.Info
	info.Build, info.Protocol, info.Time = version.Info(), api.Protocol, time.Now()
	return web.JSON(w, http.StatusOK, info)
}
