package local

import (
	"context"
	"errors"
	"io/fs"
	"os"
)

// ErrNoCluster is what Down and Delete return for a home without a cluster.
var ErrNoCluster = errors.New("there is no local cluster")

// Down stops the home's cluster, and keeps all that it holds.
func (h Home) Down(ctx context.Context, progress Progress) error {
	return h.change(ctx, progress, func(remembered UpOptions) error { return h.own(remembered).down(ctx, progress) })
}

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
