package executor

import (
	"context"
	"fmt"
	"io"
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
) ([]api.RolloutFailure, error) {
	return c.follow(ctx, http.MethodPut, proposalsPath+url.PathEscape(id), change, change.Follow)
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
func (c Client) Await(
	ctx context.Context, functions []api.Reference, follow func(api.BuildProgress),
) ([]api.RolloutFailure, error) {
	return c.follow(ctx, http.MethodPost, awaitPath, changeRequest{Rollout: api.Rollout{Functions: functions}}, follow)
}

// follow makes a call that ServeFailures answers. News may be nil.
func (c Client) follow(
	ctx context.Context, method, path string, in any, news func(api.BuildProgress),
) (failures []api.RolloutFailure, err error) {
	if news != nil {
		path += "?follow=true"
	}
	err = untilAnswered(ctx, func() error {
		body, err := c.Open(ctx, method, path, in)
		if err != nil {
			return err
		}
		defer body.Close()
		failures, err = api.ReadFailures(body, news)
		_, _ = io.Copy(io.Discard, body) // The connection is kept only once all has been read.
		return err
	})
	return failures, err
}

// Run is api.Client.Run.
func (c Client) Run(ctx context.Context, function api.Reference, task api.Task, streams api.TaskStreams) (int, error) {
	address := c.URL + "/v1/functions/" + url.PathEscape(function.Name) + "/run?namespace=" +
		url.QueryEscape(function.Namespace)
	conn, err := api.DialTask(ctx, web.Transport, address, c.Token)
	if err != nil {
		return 0, fmt.Errorf("%w: %w", api.ErrTaskNotStarted, err)
	}
	return conn.Run(ctx, task, streams)
}

func (c Client) retry(ctx context.Context, method, path string, in, out any) error {
	return untilAnswered(ctx, func() error { return c.Call(ctx, method, path, in, out) })
}

// untilAnswered waits for an executor that is restarting.
func untilAnswered(ctx context.Context, call func() error) error {
	const pause = 200 * time.Millisecond
	for giveUp := (time.Time{}); ; time.Sleep(pause) {
		err := call()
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
