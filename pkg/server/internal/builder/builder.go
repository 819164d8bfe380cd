// Package builder takes packages from their source archive to their deployment archive.
// It decides what is built and when, and leaves the running of a build to a driver.Builder.
package builder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/storage/bucket"
	"fission.local/fission/pkg/server/internal/storage/store"
)

// Config configures a Builder.
type Config struct {
	Store    store.Store
	Cache    *store.Cache
	Archives *archive.Store
	Driver   driver.Builder
	Policy   driver.Policy
	Limits   limits.Limits
	// Dir keeps the record of earlier builds, and each environment's libraries.
	Dir string
	// Bucket, if set, keeps the libraries too.
	Bucket *bucket.Bucket
}

// Builder runs the builds of one installation.
type Builder struct {
	// Variables, if set before Run, gives those for the build of a stored package, and what that is then built for.
	Variables func(ctx context.Context, pkg api.Key) (buildvars.Values, api.BuildTarget, error)

	config             Config
	history            history
	libraries, partial string
	queue              store.Queue
	installs           singleflight.Group

	// quickSlot lets a package with nothing to build pass the builds that hold the slots.
	slots, quickSlot slots
	// hasWork lists the waiting packages that may not take it. Only the queue's worker uses this.
	hasWork map[api.Key]inputs

	// Builds outlive the call that started them, and end with Run.
	lifetime context.Context
	stop     context.CancelFunc
	builds   sync.WaitGroup

	mu      sync.Mutex
	running map[api.Key]*job
	waiting []api.Key // The packages that found no free slot, oldest first.
}

// New prepares a builder, and makes it the archive service's source of libraries.
func New(config Config) (*Builder, error) {
	config.Limits = config.Limits.WithDefaults()
	dir := filepath.Join(config.Dir, "v1")
	b := &Builder{
		config:    config,
		history:   history{filepath.Join(dir, "history"), config.Archives},
		libraries: filepath.Join(dir, firstLibrary),
		partial:   filepath.Join(dir, "partial"),
		queue:     store.NewQueue(),
		slots:     make(slots, config.Limits.Builds),
		quickSlot: make(slots, 1),
		hasWork:   map[api.Key]inputs{},
		running:   map[api.Key]*job{},
	}
	b.lifetime, b.stop = context.WithCancel(context.Background())
	config.Archives.OpenLibrary = b.openLibrary
	return b, errors.Join(os.RemoveAll(b.partial),
		os.MkdirAll(b.partial, 0o700), os.MkdirAll(b.history.dir, 0o700), os.MkdirAll(b.libraries, 0o700))
}

// Run builds until ctx ends. The builds that this interrupts keep the status "running",
// which is how the next Run knows to begin them again.
func (b *Builder) Run(ctx context.Context) {
	b.queue.Follow(ctx, b.config.Cache, api.KindPackage, api.KindEnvironment)
	b.builds.Go(func() { b.collectGarbage(ctx) })
	// With one worker, packages get their slots in the order in which they asked.
	b.queue.Run(ctx, 1, b.reconcile)
	b.stop()
	b.builds.Wait()
}

// bounded gives a build its time limit.
func (b *Builder) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := b.config.Limits.BuildSeconds
	return context.WithTimeoutCause(ctx, time.Duration(limit)*time.Second,
		fmt.Errorf("it took longer than the limit of %d seconds (--build-timeout)", limit))
}
