package builder

import (
	"cmp"
	"context"
	"os"
	"slices"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
)

// slots holds a token for each build that runs.
type slots chan struct{}

// takeSlot returns where it has taken a slot. If there is none, it returns nil, and the package is queued again when
// a build ends.
func (b *Builder) takeSlot(ctx context.Context, build driver.Build, now inputs) slots {
	key := api.KeyOf(build.Package)
	if b.tryTake(b.slots, key) {
		return b.slots
	}
	if b.hasWork[key] != now && b.hasNothingToBuild(ctx, build) {
		if b.tryTake(b.quickSlot, key) {
			return b.quickSlot
		}
	} else {
		b.hasWork[key] = now
	}
	return nil
}

func (b *Builder) tryTake(from slots, key api.Key) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case from <- struct{}{}:
		return true
	default:
		if !slices.Contains(b.waiting, key) {
			b.waiting = append(b.waiting, key)
		}
		return false
	}
}

func (b *Builder) freeSlot(taken slots) {
	b.mu.Lock()
	defer b.mu.Unlock()
	<-taken
	for _, key := range b.waiting {
		b.queue.Add(key)
	}
	b.waiting = nil
}

// hasNothingToBuild reports whether a build would only copy its source. Other packages wait meanwhile, so it
// downloads nothing, and gives up on a large source.
func (b *Builder) hasNothingToBuild(ctx context.Context, build driver.Build) bool {
	spec, runtime := &build.Package.Spec, runtimes.Get(b.config.Policy.Builtin(build.Environment))
	_, isStored := spec.Source.StoredID()
	if runtime.Name == "" || runtime.Compiled || cmp.Or(build.Command(), driver.BuiltinCommand) != driver.BuiltinCommand ||
		!isStored && len(spec.Source.Literal) == 0 {
		return false
	}
	path, err := b.config.Archives.Open(ctx, spec.Source)
	if err != nil {
		return false
	}
	source, err := os.Open(path)
	if err != nil {
		return false
	}
	defer source.Close()
	root, err := os.MkdirTemp(b.partial, "")
	if err != nil {
		return false
	}
	defer os.RemoveAll(root)
	if !pack.IsZip(source) {
		return !runtime.NeedsBuild(root + "/" + cmp.Or(spec.Source.Filename, runtime.DefaultFile))
	}
	info, err := source.Stat()
	if err == nil {
		_, err = pack.Unpack(ctx, source, info.Size(), root, limits.Limits{UnpackedBytes: 256 << 20, UnpackedEntries: 20_000})
	}
	if err != nil {
		return false
	}
	app, err := descriptor.AppFolder(root, spec.Directory)
	// A workspace may have its dependencies at the top.
	return err == nil && !runtime.NeedsBuild(app) && !runtime.NeedsBuild(pack.TopFolder(root))
}
