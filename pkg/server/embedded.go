package server

import (
	"context"
	"errors"
)

// RunEmbedded runs every component in this process until ctx ends, and then drains them.
// It calls ready once they all serve, and logs through the default slog logger.
func RunEmbedded(_ context.Context, _ EmbeddedConfig, _ func(Endpoints)) error {
	return errors.ErrUnsupported
}
