package async

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// IntakePath is where routers hand in calls and look them up, beneath the controller's address.
const IntakePath = "/calls/"

func (c *Calls) serveIntake(w http.ResponseWriter, r *http.Request) error {
	const headerAllowance = 256 << 10
	var s Submission
	if err := web.Decode(w, r, 2*(c.limits.MessageBytes+headerAllowance), &s); err != nil {
		return err
	}
	accepted, err := c.Accept(s)
	if err != nil {
		return err
	}
	return web.JSON(w, http.StatusOK, accepted)
}

// Local is what a router in the same process uses in place of a Client.
type Local struct{ Calls *Calls }

// Accept is that of Calls.
func (l Local) Accept(_ context.Context, s Submission) (api.AsyncCall, error) {
	return l.Calls.Accept(s)
}

// Get is that of Calls.
func (l Local) Get(_ context.Context, id string) (api.AsyncCall, error) { return l.Calls.Get(id) }

// Client is a router's way to IntakePath. It waits a while for a controller that is restarting.
type Client struct{ web.Peer }

// Accept is that of Calls.
func (c Client) Accept(ctx context.Context, s Submission) (api.AsyncCall, error) {
	return c.ask(ctx, http.MethodPost, IntakePath, s)
}

// Get is that of Calls.
func (c Client) Get(ctx context.Context, id string) (api.AsyncCall, error) {
	return c.ask(ctx, http.MethodGet, IntakePath+url.PathEscape(id), nil)
}

func (c Client) ask(ctx context.Context, method, path string, in any) (call api.AsyncCall, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	retry.Until(ctx, retry.Patient, func() bool {
		err = c.Call(ctx, method, path, in, &call)
		refusal, answered := errors.AsType[*apierrors.StatusError](err)
		return err == nil || answered && refusal.ErrStatus.Code != http.StatusBadGateway
	})
	return call, err
}
