package process

import (
	"context"

	"fission.local/fission/pkg/server/internal/driver"
)

// Stage implements driver.Stager.
func (d *Driver) Stage(ctx context.Context, load *driver.Load) error {
	if !load.Function.Spec.KeepsData() {
		return nil
	}
	if err := d.refuseToRun(load.Function, load.Environment); err != nil {
		return err
	}
	return d.agentFor(load.Environment).Stage(ctx, load)
}
