package driver

import "context"

// Stager is a Driver that can prepare a version of a function with data while another version holds that.
type Stager interface {
	// Stage does all of a load that need not wait for the data: it makes the volume, and writes the new files beside
	// those in use. If it fails, the version cannot be loaded. It does nothing for a function without data.
	Stage(ctx context.Context, load *Load) error
}
