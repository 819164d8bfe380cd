package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"fission.local/fission/pkg/server/api"
)

// stopTime is how long a cluster may take to stop, besides the time for its requests in flight.
const stopTime = 2 * time.Minute

// ErrNoCluster is what Down and Delete return for a home without a cluster.
var ErrNoCluster = errors.New("there is no local cluster")

// Down stops the home's cluster, and keeps all that it holds. Requests in flight get until their function's timeout.
func (h Home) Down(ctx context.Context, progress Progress) error {
	return h.change(ctx, progress, func(remembered UpOptions) error { return h.own(remembered).down(ctx, progress) })
}

// DownNow is Down without the wait for requests in flight. It also ends the wait of a Down that is under way.
func (h Home) DownNow(ctx context.Context, progress Progress) error {
	if remembered, err := h.readState(); err == nil && remembered.Driver != "" && h.KubeContext == "" {
		h.own(remembered).hurry(ctx)
	}
	return h.Down(ctx, hurried{progress})
}

// hurried is the Progress of a stop that waits for no request, and so has no wait to explain.
type hurried struct{ Progress }

// Delete removes the home's cluster with all that it holds. Other files in the home stay.
func (h Home) Delete(ctx context.Context, progress Progress) error {
	return h.change(ctx, progress, func(remembered UpOptions) error { return h.remove(ctx, remembered, progress) })
}

func (h Home) change(ctx context.Context, progress Progress, change func(remembered UpOptions) error) error {
	if err := h.refuseContext("stop"); err != nil {
		return err
	}
	unlock, err := h.lock(ctx, progress)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrNoCluster
	}
	if err != nil {
		return err
	}
	defer unlock()
	remembered, err := h.readState()
	if err != nil {
		return err
	}
	if remembered.Driver == "" {
		return ErrNoCluster
	}
	return change(remembered)
}

func (h Home) remove(ctx context.Context, options UpOptions, progress Progress) error {
	if err := h.own(options).remove(ctx, progress); err != nil {
		return err
	}
	return os.RemoveAll(h.stateFile())
}

// longestTimeout is that of all the cluster's functions, or zero if the cluster does not answer.
func longestTimeout(ctx context.Context, client *api.Client) (longest time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	functions, _ := api.Of[*api.Function](client).List(ctx, "")
	for _, function := range functions {
		longest = max(longest, function.Spec.Timeout())
	}
	return longest
}

// explainWait says why a stop takes longer than usual, unless done is called before that.
func explainWait(progress Progress, usual time.Duration) (done func()) {
	if _, now := progress.(hurried); now {
		return func() {}
	}
	told := make(chan struct{})
	timer := time.AfterFunc(usual, func() {
		defer close(told)
		progress.Notef("Waiting for the requests in flight, each up to its function's timeout. " +
			"Timers' jobs, asynchronous calls and messages may be cut after 10 s, and then run again after the next up. " +
			"To cut them all short: fission down --now")
	})
	return func() {
		if !timer.Stop() {
			<-told
		}
	}
}
