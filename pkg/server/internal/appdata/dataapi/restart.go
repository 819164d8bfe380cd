package dataapi

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// RestartThrough is a Service's Restart. It has the executor delete the app's pods, which drains them first.
func RestartThrough(executor web.Peer) func(context.Context, App) error {
	return func(ctx context.Context, app App) error {
		var live api.Live
		query := "?namespace=" + url.QueryEscape(app.Namespace)
		err := executor.Call(ctx, http.MethodGet, "/v1/live"+query, nil, &live)
		for _, pod := range live.Pods {
			if pod.Namespace != app.Namespace || pod.Function != app.Name {
				continue
			}
			failure := executor.Call(ctx, http.MethodDelete, "/v1/pods/"+url.PathEscape(pod.Name)+query, nil, nil)
			if !apierrors.IsNotFound(failure) {
				err = errors.Join(err, failure)
			}
		}
		return err
	}
}
