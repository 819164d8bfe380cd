package local

import (
	"errors"

	"fission.local/fission/internal/confine"
)

// checkAllowedPaths comes before a running server is stopped for one that would not start.
func (h Home) checkAllowedPaths(options UpOptions) error {
	for _, path := range options.AllowedPaths() {
		if options.Driver != Embedded {
			return errors.New("--allow-path is for an embedded cluster\n" +
				"Leave it out: on kind, give the environment a volume in its pod spec")
		}
		if err := confine.CheckAllowed(h.Dir, path); err != nil {
			return err
		}
	}
	return nil
}
