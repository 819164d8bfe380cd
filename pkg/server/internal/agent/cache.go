package agent

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// These bound the code that is kept although no instance uses it.
const (
	maxUnusedTrees = 128
	maxUnusedBytes = 1 << 30
)

// codeCache unpacks an archive once for each function, however many instances run it. Functions write among their
// code, so no two share a file.
type codeCache struct {
	dir       string
	temporary string // holds the owners' temporary folders, if they have any
	open      workload.OpenArchive
	limits    limits.Limits

	mu     sync.Mutex
	owners map[ownerKey]*owner
	trees  map[treeKey]*tree
	unused []*tree // the longest unused first
	count  int
}

type treeKey struct {
	owner             *owner
	content, filename string
	keep              bool
}

// tree is an archive on disk.
type tree struct {
	key   treeKey
	dir   string
	users int // guarded by the cache's mutex

	// lock guards the fields below. It is a channel, so that waiting for it can be cancelled.
	lock    chan struct{}
	path    string // dir, or the single file in it; "" until it is filled
	folders []string
	size    int64
}

func newCodeCache(dir string, open workload.OpenArchive, bounds limits.Limits) *codeCache {
	return &codeCache{dir: dir, open: open, limits: bounds, owners: map[ownerKey]*owner{}, trees: map[treeKey]*tree{}}
}

// acquire returns a function's tree, which stays until it is released.
func (c *codeCache) acquire(ctx context.Context, load *workload.Load, keep bool) (*tree, error) {
	// What a URL without a checksum gives may change, so such an archive is only shared within one version.
	content := cmp.Or(load.Code.SHA256(), load.Version+" "+load.Code.URL)
	if load.Function.Spec.Debug != (api.Debug{}) {
		content = load.Version // A runtime may change the files for a debugger.
	}
	return c.acquireFor(ctx, ownerOf(load.Function), content, load.Code, keep)
}

// acquireLibrary returns a tree that all functions share, and that is therefore read-only.
func (c *codeCache) acquireLibrary(ctx context.Context, archive api.Archive) (*tree, error) {
	return c.acquireFor(ctx, libraries, archive.URL, archive, false)
}

func (c *codeCache) acquireFor(
	ctx context.Context, by ownerKey, content string, archive api.Archive, keep bool,
) (*tree, error) {
	tree := c.use(by, treeKey{content: content, filename: cmp.Or(archive.Filename, "user"), keep: keep})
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

func (c *codeCache) use(by ownerKey, key treeKey) *tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	key.owner = c.ownerFor(by)
	used := c.trees[key]
	if used == nil {
		used = &tree{key: key, dir: c.newFolderIn(key.owner.dir), lock: make(chan struct{}, 1)}
		key.owner.trees++
		c.trees[key] = used
	}
	c.unused = slices.DeleteFunc(c.unused, func(t *tree) bool { return t == used })
	used.users++
	return used
}

// newFolderIn returns a path that is never used again. It needs the mutex held.
func (c *codeCache) newFolderIn(dir string) string {
	c.count++
	return filepath.Join(dir, strconv.Itoa(c.count))
}

func (c *codeCache) fill(ctx context.Context, t *tree, archive api.Archive) error {
	// Code that is not stored yet, and a package that kubectl wrote, have not been validated.
	if !filepath.IsLocal(t.key.filename) {
		return fmt.Errorf("the file name %q would land outside its folder", t.key.filename)
	}
	placer := placer{c.open, c.limits, t.key.owner.dependencies}
	path, size, err := placer.place(ctx, archive, t.key.keep, t.dir, filepath.Join(t.dir, t.key.filename))
	if err == nil && t.key.owner.readOnly {
		err = makeReadOnly(t.dir)
	}
	if err != nil {
		t.remove()
		return err
	}
	t.path, t.size, t.folders = path, size, []string{}
	if path == t.dir {
		t.folders = slices.Compact([]string{pack.TopFolder(path), path})
	}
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
		_ = removeAll(owner.temporary)
	}
}

func (t *tree) remove() {
	t.key.owner.dependencies.Forget(t.dir)
	_ = removeAll(t.dir)
}
