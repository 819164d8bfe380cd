package executor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/store"
	"fission.local/fission/pkg/server/internal/web"
)

// Client calls the executor from the controller.
type Client struct{ web.Peer }

// Sync calls Executor.Sync.
func (c Client) Sync(ctx context.Context, write store.Write) error {
	return c.retry(ctx, http.MethodPost, syncPath, write)
}

type holdRequest struct {
	Keys  []store.Key   `json:"keys"`
	Lease time.Duration `json:"lease"`
}

// Hold calls Executor.Hold.
func (c Client) Hold(ctx context.Context, id string, keys []store.Key, lease time.Duration) error {
	return c.retry(ctx, http.MethodPut, holdsPath+url.PathEscape(id), holdRequest{keys, lease})
}

// Release calls Executor.Release.
func (c Client) Release(ctx context.Context, id string, writes []store.Write) error {
	return c.retry(ctx, http.MethodPost, holdsPath+url.PathEscape(id)+"/release", append([]store.Write{}, writes...))
}

// retry waits for an executor that is restarting.
func (c Client) retry(ctx context.Context, method, path string, body any) error {
	for giveUp := time.Now().Add(syncTimeout); ; time.Sleep(200 * time.Millisecond) {
		err := c.Call(ctx, method, path, body, nil)
		if err == nil || apierrors.IsTimeout(err) || apierrors.IsUnauthorized(err) || ctx.Err() != nil {
			return err
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("the executor does not answer: %w", err)
		}
	}
}

// Live describes what is running in a namespace.
func (c Client) Live(ctx context.Context, namespace string) (api.Live, error) {
	var live api.Live
	err := c.Call(ctx, http.MethodGet, "/v1/live?namespace="+url.QueryEscape(namespace), nil, &live)
	return live, err
}
