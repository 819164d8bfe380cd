package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
)

const (
	// These bound all the sites that a router keeps. It fetches one that it has dropped again at its next request.
	keptBytes, keptFiles = 4 << 30, 400_000
	// keepUnused is how long files stay that no function serves: those of a trial, or of the release before.
	keepUnused = 5 * time.Minute
	// keepFailure spaces out the attempts to get files that cannot be had.
	keepFailure   = 2 * time.Second
	fetchTimeout  = 2 * time.Minute
	fetchesAtOnce = 2
)

// Fetch returns the zip that Exporter makes.
type Fetch func(ctx context.Context, files table.SiteFiles) (io.ReadCloser, error)

// From fetches from the controller.
func From(controller web.Peer) Fetch {
	return func(ctx context.Context, files table.SiteFiles) (io.ReadCloser, error) {
		return controller.Open(ctx, http.MethodPost, ExportPath, files)
	}
}

// Cache holds one router's sites.
type Cache struct {
	fetch              Fetch
	dir                string
	maxBytes, maxFiles int
	// fetching has a slot for each fetch, and warming lets only one of those be for a site that nobody waits for.
	fetching, warming chan struct{}

	mu           sync.Mutex
	byID         map[string]*entry
	served       map[table.Key]string // The ID of each function's files.
	bytes, count int
}

// entry is the files of a site, from the moment that they are asked for.
type entry struct {
	id    string
	ready chan struct{} // Closed once there are files or an error.
	files *files
	err   error

	// The cache's mutex guards the rest.
	users    int
	lastUsed time.Time
	dropped  bool
}

// NewCache keeps the files on the disk of dir, or of the temporary folder if that is "".
func NewCache(fetch Fetch, dir string) *Cache {
	return &Cache{
		fetch: fetch, dir: dir, maxBytes: keptBytes, maxFiles: keptFiles,
		fetching: make(chan struct{}, fetchesAtOnce), warming: make(chan struct{}, 1),
		byID: map[string]*entry{}, served: map[table.Key]string{},
	}
}

// Site is an open site, whose files stay until it is closed.
type Site struct {
	cache    *Cache
	entry    *entry
	fallback string
}

// Open waits for a site's files. Cold is set if it had to.
func (c *Cache) Open(ctx context.Context, site *table.Site, now time.Time) (_ Site, cold bool, _ error) {
	c.mu.Lock()
	e := c.byID[site.Files.ID]
	if e == nil {
		e = &entry{id: site.Files.ID, ready: make(chan struct{}), users: 1}
		c.byID[e.id] = e
		go c.load(e, site.Files)
	}
	e.users++
	e.lastUsed = now
	loaded := e.files != nil
	c.mu.Unlock()
	opened := Site{c, e, site.Fallback}
	if loaded {
		return opened, false, nil
	}
	var err error
	select {
	case <-e.ready:
		err = e.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		opened.Close()
	}
	return opened, true, err
}

// Close ends the use of a site that Open has returned without an error.
func (s Site) Close() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.entry.users--
	s.entry.closeIfDone()
}

func (e *entry) closeIfDone() {
	if e.dropped && e.users == 0 && e.files != nil {
		e.files.close()
	}
}

// Assign says which site a function serves, if any, and gets its files in the background.
func (c *Cache) Assign(ctx context.Context, function table.Key, site *table.Site) {
	c.mu.Lock()
	defer c.mu.Unlock()
	earlier := c.served[function]
	if site != nil && site.Files.ID == earlier {
		return
	}
	delete(c.served, function)
	if e := c.byID[earlier]; e != nil {
		c.dropLater(e)
	}
	if site != nil {
		c.served[function] = site.Files.ID
		go c.warm(ctx, function, site)
	}
}

// warm lets a router that has just started serve its sites although the controller goes away.
func (c *Cache) warm(ctx context.Context, function table.Key, site *table.Site) {
	select {
	case c.warming <- struct{}{}:
		defer func() { <-c.warming }()
	case <-ctx.Done():
		return
	}
	c.mu.Lock()
	wanted := c.served[function] == site.Files.ID && c.bytes < c.maxBytes/2 && c.count < c.maxFiles/2
	c.mu.Unlock()
	if !wanted {
		return
	}
	if opened, _, err := c.Open(ctx, site, time.Now()); err == nil {
		opened.Close()
	}
}

// load goes on if the request that began it leaves, as the next one will want the files too.
func (c *Cache) load(e *entry, wanted table.SiteFiles) {
	c.fetching <- struct{}{}
	loaded, err := c.download(wanted)
	<-c.fetching
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(e.ready)
	e.users--
	if err != nil {
		e.err = err
		time.AfterFunc(keepFailure, func() { c.dropUnless(e, func() bool { return false }) })
		return
	}
	e.files, c.bytes, c.count = loaded, c.bytes+len(loaded.data), c.count+len(loaded.byName)
	c.makeRoom(e)
	c.dropLater(e)
}

// download tries again if an error may pass, as when the controller restarts.
func (c *Cache) download(wanted table.SiteFiles) (loaded *files, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	settled := retry.Until(ctx, time.Second, func() bool {
		var exported io.ReadCloser
		if exported, err = c.fetch(ctx, wanted); err == nil {
			defer exported.Close()
			loaded, err = newFiles(exported, c.dir, isProject(wanted))
			return !errors.Is(err, io.ErrUnexpectedEOF) && !isNetworkError(err)
		}
		refusal, refused := errors.AsType[*apierrors.StatusError](err)
		return refused && refusal.ErrStatus.Code == http.StatusFailedDependency
	})
	if !settled {
		return nil, fmt.Errorf("the router could not get the site's files from the controller: %w", err)
	}
	return loaded, err
}

func isNetworkError(err error) bool {
	_, network := errors.AsType[*net.OpError](err)
	return network
}

// makeRoom drops the sites that no function serves, and then those that have been unused for the longest.
func (c *Cache) makeRoom(spared *entry) {
	fits := func() bool { return c.bytes <= c.maxBytes && c.count <= c.maxFiles }
	if fits() {
		return
	}
	served := map[string]int{}
	for _, id := range c.served {
		served[id] = 1
	}
	for _, e := range slices.SortedFunc(maps.Values(c.byID), func(a, b *entry) int {
		return cmp.Or(served[a.id]-served[b.id], a.lastUsed.Compare(b.lastUsed))
	}) {
		if !fits() && e != spared && e.files != nil {
			c.drop(e)
		}
	}
}

func (c *Cache) dropLater(e *entry) {
	time.AfterFunc(keepUnused, func() {
		c.dropUnless(e, func() bool { return slices.Contains(slices.Collect(maps.Values(c.served)), e.id) })
	})
}

func (c *Cache) dropUnless(e *entry, wanted func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if finished := e.files != nil || e.err != nil; finished && !e.dropped && !wanted() {
		c.drop(e)
	}
}

func (c *Cache) drop(e *entry) {
	delete(c.byID, e.id)
	e.dropped = true
	if e.files != nil {
		c.bytes, c.count = c.bytes-len(e.files.data), c.count-len(e.files.byName)
	}
	e.closeIfDone()
}
