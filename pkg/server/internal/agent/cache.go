package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// These bound the code that is kept although no instance uses it.
const (
	maxUnusedTrees = 128
	maxUnusedBytes = 1 << 30
)

// smallTreeBytes is how much code is quicker to unpack once more than an interpreter is to start.
const smallTreeBytes = 256 << 10

// codeCache unpacks an archive once for each function, however many instances run it. Functions write among their
// code, so no two share a file.
type codeCache struct {
	dir       string
	temporary string // holds the owners' temporary folders, if they have any
	open      workload.OpenArchive
	limits    limits.Limits
	count     atomic.Uint64

	mu     sync.Mutex
	owners map[ownerKey]*owner
	trees  map[treeKey]*tree
	unused []*tree // the longest unused first
}

type treeKey struct {
	owner             *owner
	content, filename string
	treeOptions
	copy int
}

// treeOptions say how an archive is put on disk.
type treeOptions struct {
	// keep leaves a zip as it is.
	keep bool
	seal seal
}

// tree is an archive on disk.
type tree struct {
	key treeKey
	// dir is alone in a folder, so that a spare's can take the place of that at once. So is what is in temporary.
	dir, temporary string
	small          atomic.Bool
	// The cache's mutex guards these. The version is that of the latest user.
	users   int
	version string

	// lock guards the fields below. It is a channel, so that waiting for it can be cancelled.
	lock    chan struct{}
	path    string    // dir, or the single file in it; "" until it is filled
	missing pack.Part // is what filling it unpacks
	folders []string
	caches  []string // are the folders of its framework that stay writable, if it is sealed
	size    int64
}

func newCodeCache(dir string, open workload.OpenArchive, bounds limits.Limits) *codeCache {
	return &codeCache{dir: dir, open: open, limits: bounds, owners: map[ownerKey]*owner{}, trees: map[treeKey]*tree{}}
}

// acquire returns a function's tree, which stays until it is released. A confined spare can only take a tree that
// nothing uses, so forSpare gives each instance of a small function a copy.
func (c *codeCache) acquire(
	ctx context.Context, load *workload.Load, options treeOptions, forSpare bool,
) (*tree, error) {
	content := load.Content()
	if load.Function.Spec.Debug != (api.Debug{}) {
		content = load.Version // A runtime may change the files for a debugger.
	}
	key := treeKey{content: content, filename: cmp.Or(load.Code.Filename, "user"), treeOptions: options}
	return c.filled(ctx, c.use(ownerOf(load.Function), key, load.Version, forSpare), load.Code)
}

// acquireAhead returns a new tree that has only a function's dependencies.
func (c *codeCache) acquireAhead(ctx context.Context, load *workload.Load, options treeOptions) (*tree, error) {
	key := treeKey{content: c.newFolderIn("ahead"), filename: "user", treeOptions: options}
	t := c.use(ownerOf(load.Function), key, load.Version, false)
	var err error
	_, t.size, err = placer{c.open, c.limits, t.dependencies(), pack.Dependencies}.place(ctx, load.Code, false, t.dir, "")
	if err == nil && options.seal.byModes {
		err = makePackagesReadOnly(t.dir)
	}
	if err != nil {
		c.release(t)
		return nil, err
	}
	t.missing = pack.Rest
	return t, nil
}

// complete acquires a tree that is ahead, and adds the rest of some code that has the same dependencies.
func (c *codeCache) complete(ctx context.Context, ahead *tree, load *workload.Load) (*tree, error) {
	return c.filled(ctx, c.use(ownerOf(load.Function), ahead.key, load.Version, false), load.Code)
}

// acquireLibrary returns a tree that all functions share, and that is therefore read-only.
func (c *codeCache) acquireLibrary(ctx context.Context, archive api.Archive) (*tree, error) {
	return c.filled(ctx, c.use(libraries, treeKey{content: archive.URL, filename: "user"}, "", false), archive)
}

// filled releases the tree if it fails.
func (c *codeCache) filled(ctx context.Context, tree *tree, archive api.Archive) (*tree, error) {
	var err error
	select {
	case tree.lock <- struct{}{}:
		if tree.path == "" {
			err = c.fill(ctx, tree, archive)
		}
		<-tree.lock
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		c.release(tree)
		return nil, err
	}
	return tree, nil
}

func (c *codeCache) use(by ownerKey, key treeKey, version string, forSpare bool) *tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	key.owner = c.ownerFor(by)
	used := c.trees[key]
	for forSpare && used != nil && used.users > 0 && used.version == version && used.small.Load() {
		key.copy++
		used = c.trees[key]
	}
	if used == nil {
		used = &tree{
			key: key, dir: filepath.Join(c.newFolderIn(key.owner.dir), "code"), temporary: c.newTemporary(),
			lock: make(chan struct{}, 1),
		}
		key.owner.trees++
		c.trees[key] = used
	}
	c.unused = slices.DeleteFunc(c.unused, func(t *tree) bool { return t == used })
	used.users++
	used.version = version
	return used
}

// ifOnlyUser does work if the caller alone has the tree. Nobody else gets it meanwhile.
func (c *codeCache) ifOnlyUser(t *tree, work func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.users == 1 {
		work()
	}
}

// newFolderIn returns a path that is never used again.
func (c *codeCache) newFolderIn(dir string) string {
	return filepath.Join(dir, strconv.FormatUint(c.count.Add(1), 10))
}

func (c *codeCache) fill(ctx context.Context, t *tree, archive api.Archive) error {
	// Code that is not stored yet, and a package that kubectl wrote, have not been validated.
	if !filepath.IsLocal(t.key.filename) {
		return fmt.Errorf("the file name %q would land outside its folder", t.key.filename)
	}
	placer := placer{c.open, c.limits, t.dependencies(), t.missing}
	t.missing = pack.Whole // A failure removes all.
	path, size, err := placer.place(ctx, archive, t.key.keep, t.dir, filepath.Join(t.dir, t.key.filename))
	folders := []string{}
	if path == t.dir {
		folders = slices.Compact([]string{pack.TopFolder(path), path})
	}
	if err == nil && t.key.owner.readOnly {
		err = makeReadOnly(t.dir)
	}
	if err == nil && t.isSealed() {
		t.caches, err = t.key.seal.apply(t.dir, path)
	}
	if err != nil {
		t.remove()
		return err
	}
	t.path, t.size, t.folders = path, size, folders
	t.small.Store(size <= smallTreeBytes)
	return nil
}

func (c *codeCache) release(released *tree) {
	c.mu.Lock()
	released.users--
	if released.users == 0 {
		c.unused = append(c.unused, released)
	}
	var size int64
	for _, t := range c.unused {
		size += t.size
	}
	var evicted []*tree
	var emptied []*owner
	for len(c.unused) > maxUnusedTrees || size > maxUnusedBytes {
		oldest := c.unused[0]
		c.unused, evicted, size = c.unused[1:], append(evicted, oldest), size-oldest.size
		delete(c.trees, oldest.key)
		owner := oldest.key.owner
		owner.trees--
		if owner.trees == 0 {
			delete(c.owners, owner.key)
			emptied = append(emptied, owner)
		}
	}
	c.mu.Unlock()
	for _, t := range evicted {
		t.remove()
	}
	for _, owner := range emptied {
		_ = removeAll(owner.dir)
	}
}

func (t *tree) remove() {
	t.dependencies().Forget(t.dir)
	_ = removeAll(filepath.Dir(t.dir))
	_ = removeAll(t.temporary)
}

// appFolder is descriptor.AppFolder as it was before anything was added beside an archive's only top folder.
func (t *tree) appFolder(directory string) (string, error) {
	found, err := descriptor.AppFolder(t.dir, directory)
	if err != nil && len(t.folders) > 1 {
		return descriptor.AppFolder(t.folders[0], directory)
	}
	return found, err
}

func (t *tree) isSealed() bool { return t.key.seal != seal{} }

func (t *tree) dependencies() *pack.Shared {
	if t.isSealed() {
		return t.key.owner.sealedDependencies
	}
	return t.key.owner.dependencies
}

// processFolders returns those of a process that runs this code, but for the private one.
func (t *tree) processFolders() folders {
	own := folders{temporary: t.temporary, writable: filepath.Dir(t.dir), further: t.caches, code: t}
	if t.isSealed() {
		own.readOnly, own.writable = own.writable, filepath.Join(t.dir, cachesFolder)
	}
	return own
}
