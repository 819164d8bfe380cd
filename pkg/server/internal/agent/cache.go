package agent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"fission.local/fission/internal/limits"
	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// These bound the code that is kept although no instance uses it.
const (
	maxUnusedTrees = 128
	maxUnusedBytes = 1 << 30
)

// codeCache unpacks each archive once, however many instances run it.
type codeCache struct {
	dir    string
	open   workload.OpenArchive
	limits limits.Limits
	shared *pack.Shared

	mu     sync.Mutex
	trees  map[treeKey]*tree
	unused []*tree // the longest unused first
	count  int
}

type treeKey struct {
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
	shared := &pack.Shared{}
	for _, runtime := range runtimes.All() {
		shared.Folders = append(shared.Folders, runtime.Dependencies)
	}
	return &codeCache{dir: dir, open: open, limits: bounds, shared: shared, trees: map[treeKey]*tree{}}
}

// acquire returns an archive's tree, which stays until it is released. What a URL without a
// checksum gives may change, so such an archive is only shared within one version.
func (c *codeCache) acquire(ctx context.Context, archive api.Archive, keep bool, version string) (*tree, error) {
	return c.acquireAs(ctx, cmp.Or(archive.SHA256(), version+" "+archive.URL), archive, keep)
}

// acquireAs shares a tree with those who name the same content.
func (c *codeCache) acquireAs(ctx context.Context, content string, archive api.Archive, keep bool) (*tree, error) {
	tree := c.use(treeKey{content, cmp.Or(archive.Filename, "user"), keep})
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

func (c *codeCache) use(key treeKey) *tree {
	c.mu.Lock()
	defer c.mu.Unlock()
	used := c.trees[key]
	if used == nil {
		c.count++
		used = &tree{key: key, dir: filepath.Join(c.dir, strconv.Itoa(c.count)), lock: make(chan struct{}, 1)}
		c.trees[key] = used
	}
	c.unused = slices.DeleteFunc(c.unused, func(t *tree) bool { return t == used })
	used.users++
	return used
}

func (c *codeCache) fill(ctx context.Context, t *tree, archive api.Archive) error {
	// A trial's code, and a package that kubectl wrote, have not been validated.
	if !filepath.IsLocal(t.key.filename) {
		return fmt.Errorf("the file name %q would land outside its folder", t.key.filename)
	}
	path, size, err := c.placeArchive(ctx, archive, t.key.keep, t.dir, filepath.Join(t.dir, t.key.filename))
	if err != nil {
		c.remove(t)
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
	if released.users--; released.users == 0 {
		c.unused = append(c.unused, released)
	}
	var size int64
	for _, t := range c.unused {
		size += t.size
	}
	var evicted []*tree
	for len(c.unused) > maxUnusedTrees || size > maxUnusedBytes {
		oldest := c.unused[0]
		c.unused, evicted, size = c.unused[1:], append(evicted, oldest), size-oldest.size
		delete(c.trees, oldest.key)
	}
	c.mu.Unlock()
	for _, t := range evicted {
		c.remove(t)
	}
}

func (c *codeCache) remove(t *tree) {
	c.shared.Forget(t.dir)
	_ = os.RemoveAll(t.dir)
}
