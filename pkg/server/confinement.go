package server

import (
	"cmp"
	"log/slog"
	"strings"

	"fission.local/fission/internal/confine"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// AllowedPaths lists AllowPaths.
func (s Settings) AllowedPaths() []string {
	return strings.FieldsFunc(s.AllowPaths, func(r rune) bool { return r == '\n' })
}

// isProtectedIn asks about a function as it is stored now, which may differ from what an instance was loaded with.
func isProtectedIn(cache *store.Cache) func(*api.Function) bool {
	return func(loaded *api.Function) bool {
		stored := store.Get[*api.Function](cache, loaded.Namespace, loaded.Name)
		return stored != nil && stored.Protected()
	}
}

// confinement is nil on a system that has none.
func (c EmbeddedConfig) confinement() (*confine.Policy, error) {
	policy, err := confine.New(cmp.Or(c.Home, c.Dir), c.AllowedPaths())
	if policy == nil && err == nil {
		slog.Warn("functions and builds are not confined, which takes Linux 5.19 or later with Landlock")
	}
	return policy, err
}
