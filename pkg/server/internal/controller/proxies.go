package controller

import (
	"net/http"
	"net/url"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/controller/revision"
	"fission.local/fission/pkg/server/internal/executor"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	invokePrefix   = "/v2/invoke/"
	workflowPrefix = "/proxy/workflows-apiserver"
)

func (c *Controller) invoke(w http.ResponseWriter, r *http.Request) error {
	namespace := apiserver.AccessOf(r.Context()).Namespace
	_, rest, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, invokePrefix), "/")
	target, _, _ := strings.Cut(rest, "/")
	if key := api.TargetKey(namespace, target); c.Cache.Lookup(key) == nil {
		err := c.notFound(r.Context(), key)
		w.Header().Set(api.ErrorHeader, url.QueryEscape(err.Error()))
		return err
	}
	if err := c.exposeRevision(r, namespace, target); err != nil {
		w.Header().Set(api.ErrorHeader, url.QueryEscape(err.Error()))
		return err
	}
	// A function may answer while its request's body is still arriving.
	_ = http.NewResponseController(w).EnableFullDuplex()
	c.Router.Proxy("the router", invokePrefix, "/fission-function/").ServeHTTP(w, r)
	return nil
}

// exposeRevision has a revision served, if name is that of one which no trigger pins.
func (c *Controller) exposeRevision(r *http.Request, namespace, name string) error {
	target, _ := api.ParseTarget(name)
	if target.Revision == 0 {
		return nil
	}
	found := store.Get[*api.FunctionRevision](c.Cache, namespace, target.RevisionName())
	if found == nil {
		return web.Errorf(http.StatusNotFound, "function %q has no revision %d; list them with: fission fn revisions %[1]s",
			target.Function, target.Revision)
	} else if revision.Pinned(c.Cache, found) {
		return nil
	}
	if strings.EqualFold(r.Header.Get(api.InvokeModeHeader), string(api.InvokeAsync)) {
		return web.Errorf(http.StatusConflict,
			"an asynchronous call may run much later, so it can go to revision %s only while a trigger pins that", target)
	}
	exposed := api.Reference{Namespace: namespace, Name: target.String()}
	return executor.Client{Peer: c.Executor}.Expose(r.Context(), exposed)
}

func (c *Controller) workflowProxy() http.Handler {
	if c.WorkflowURL != "" {
		return web.Peer{URL: strings.TrimSuffix(c.WorkflowURL, "/")}.Proxy("the workflow API server", workflowPrefix, "")
	}
	return web.Handler(func(http.ResponseWriter, *http.Request) error {
		return web.Errorf(http.StatusNotImplemented,
			"no workflow API server is configured: pass --workflow-url to `fission up` or `fission install`")
	})
}
