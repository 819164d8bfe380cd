package builder

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"fission.local/fission/internal/version"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// history maps inputs to the archive that they gave, in a small file each. It is only a
// cache: an entry that is lost or damaged costs one build.
type history struct {
	dir      string
	archives *archive.Store
}

// path depends on this program's version, as the built-in builders are part of it.
func (h history) path(built inputs) string {
	return filepath.Join(h.dir, digest(built.String(), version.Info()))
}

func (h history) add(built inputs, id string) {
	if err := os.WriteFile(h.path(built), []byte(id), 0o600); err != nil {
		slog.Warn("cannot remember a build", "error", err)
	}
}

// find also keeps the archive from being collected until a package refers to it again.
func (h history) find(wanted inputs) (id string, found bool) {
	text, err := os.ReadFile(h.path(wanted))
	if err != nil {
		return "", false
	}
	info, err := h.archives.Keep(string(text))
	return info.ID, err == nil
}

func (h history) forgetCollected() {
	stored := map[string]bool{}
	infos, _ := h.archives.List()
	for _, info := range infos {
		stored[info.ID] = true
	}
	removeUnless(h.dir, func(path string) bool {
		id, _ := os.ReadFile(path)
		return stored[string(id)]
	})
}

// collectGarbage keeps the builder's folder from growing without bound.
func (b *Builder) collectGarbage(ctx context.Context) {
	for ticks := time.Tick(time.Hour); ; {
		b.history.forgetCollected()
		current := map[string]bool{}
		for _, environment := range store.All[*api.Environment](b.config.Cache) {
			for _, library := range libraries() {
				current[b.libraryPath(library, environment)] = true
			}
		}
		removeUnless(b.libraries, func(path string) bool { return current[path] })
		b.removeUploadsUnless(current)
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
	}
}

// removeUnless ignores failures: what it misses, it finds next time.
func removeUnless(dir string, wanted func(path string) bool) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); !wanted(path) {
			_ = os.Remove(path)
		}
	}
}
