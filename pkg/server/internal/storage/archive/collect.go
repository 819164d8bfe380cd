package archive

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// gracePeriod is how long a new archive stays with nothing referring to it, which gives
// its uploader the time to write the package.
const gracePeriod = time.Hour

// Users maps the SHA-256 of each archive in use to one package or revision that uses it.
func Users(cache *store.Cache) map[string]api.Key {
	users := map[string]api.Key{}
	record := func(user api.Object, spec *api.PackageSpec) {
		users[spec.Source.SHA256()] = api.KeyOf(user)
		users[spec.Deployment.SHA256()] = api.KeyOf(user)
	}
	for _, revision := range store.All[*api.FunctionRevision](cache) {
		record(revision, &revision.Spec.Package)
	}
	for _, pkg := range store.All[*api.Package](cache) {
		record(pkg, &pkg.Spec)
	}
	return users
}

// Collect removes archives that nothing refers to, from time to time until ctx ends.
func (s *Store) Collect(ctx context.Context, cache *store.Cache) {
	for ticks, began := time.Tick(gracePeriod/6), time.Now(); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		users := Users(cache)
		err := errors.Join(s.sweep(s.stored, users), s.sweep(s.copies, users))
		// Which archives the last leader renewed is unknown here, so each counts as renewed at the takeover.
		if s.bucket != nil && time.Since(began) > gracePeriod {
			err = errors.Join(err, s.sweepBucket(users))
		}
		if err != nil {
			slog.Warn("collecting archives", "error", err)
		}
	}
}

func (s *Store) sweep(dir string, users map[string]api.Key) error {
	s.renewing.Lock()
	defer s.renewing.Unlock()
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if _, used := users[entry.Name()]; used {
			continue
		}
		if info, statErr := entry.Info(); statErr == nil && time.Since(info.ModTime()) > gracePeriod {
			err = errors.Join(err, s.remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}
