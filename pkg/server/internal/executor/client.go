package executor

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/web"
)

// Client calls the executor from the controller.
type Client struct{ web.Peer }

type holdRequest struct {
	Keys  []api.Key     `json:"keys"`
	Lease time.Duration `json:"lease"`
}

// Hold calls Executor.Hold.
func (c Client) Hold(ctx context.Context, id string, keys []api.Key, lease time.Duration) error {
	return c.retry(ctx, http.MethodPut, holdsPath+url.PathEscape(id), holdRequest{keys, lease}, nil)
}

// Propose calls Executor.Propose.
func (c Client) Propose(ctx context.Context, id string, change api.ChangeSet,
) (failures []api.RolloutFailure, err error) {
	err = c.retry(ctx, http.MethodPut, proposalsPath+url.PathEscape(id), change, &failures)
	return failures, err
}

type changeRequest struct {
	Hold    string        `json:"hold,omitempty"`
	Writes  []store.Write `json:"writes"`
	Rollout api.Rollout   `json:"rollout"`
}

// Release calls Executor.Release.
func (c Client) Release(ctx context.Context, id string, writes []store.Write, rollout api.Rollout,
) (failures []api.RolloutFailure, err error) {
	err = c.retry(ctx, http.MethodPost, releasePath, changeRequest{id, writes, rollout}, &failures)
	return failures, err
}

// Sync returns once every router serves a write that changes no function.
func (c Client) Sync(ctx context.Context, write store.Write) error {
	_, err := c.Release(ctx, "", []store.Write{write}, api.Rollout{})
	return err
}

// Await calls Executor.Await.
func (c Client) Await(ctx context.Context, functions []api.Reference) (failures []api.RolloutFailure, err error) {
	request := changeRequest{Rollout: api.Rollout{Functions: functions}}
	err = c.retry(ctx, http.MethodPost, awaitPath, request, &failures)
	return failures, err
}

// retry waits for an executor that is restarting.
func (c Client) retry(ctx context.Context, method, path string, in, out any) error {
	const pause = 200 * time.Millisecond
	for giveUp := (time.Time{}); ; time.Sleep(pause) {
		err := c.Call(ctx, method, path, in, out)
		final := apierrors.IsTimeout(err) || apierrors.IsUnauthorized(err) || apierrors.IsConflict(err)
		if err == nil || final || ctx.Err() != nil {
			return err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(syncTimeout)
		} else if time.Now().After(giveUp) {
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
