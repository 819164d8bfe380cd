package server

import (
	"cmp"
	"log/slog"
	"strings"

	"fission.local/fission/internal/confine"
)

// AllowedPaths lists AllowPaths.
func (s Settings) AllowedPaths() []string {
	return strings.FieldsFunc(s.AllowPaths, func(r rune) bool { return r == '\n' })
}

// confinement is nil on a system that has none.
func (c EmbeddedConfig) confinement() (*confine.Policy, error) {
	policy, err := confine.New(cmp.Or(c.Home, c.Dir), c.AllowedPaths())
	if policy == nil && err == nil {
		slog.Warn("functions and builds are not confined, which takes Linux 5.19 or later with Landlock")
	}
	return policy, err
}
