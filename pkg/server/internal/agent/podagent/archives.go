package podagent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// archives turns the archives of the loads that are under way into local files.
type archives struct {
	dir         string
	downloading singleflight.Group

	mu    sync.Mutex
	loads int
	links map[string]string
	// files has the digest of each file that is whole, by its path. That is "" for an archive that states none.
	files map[string]string
	// saves has the digest of each function's latest save, from which a template is made after its load.
	saves map[workload.Key]string
}

func newArchives(dir string) *archives {
	return &archives{dir: dir, links: map[string]string{}, files: map[string]string{}, saves: map[workload.Key]string{}}
}

// register makes a load's links known. Links, and all files but those of saves, are dropped when no load is left.
func (a *archives) register(request *LoadRequest) (release func(loaded bool)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loads++
	maps.Copy(a.links, request.Links)
	return func(loaded bool) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if load := request.Load; loaded && load.Saved && load.Code.SHA256() != "" {
			a.saves[load.Key] = load.Code.SHA256()
		} else if loaded {
			delete(a.saves, load.Key)
		}
		a.loads--
		if a.loads == 0 {
			a.dropUnneeded()
		}
	}
}

func (a *archives) dropUnneeded() {
	clear(a.links)
	needed := slices.Collect(maps.Values(a.saves))
	for path, digest := range a.files {
		if !slices.Contains(needed, digest) {
			os.Remove(path)
			delete(a.files, path)
		}
	}
}

// open is a workload.OpenArchive for all but literals, which the agent package reads in place. An archive with a
// digest is downloaded once.
func (a *archives) open(ctx context.Context, archive api.Archive) (string, error) {
	digest := archive.SHA256()
	if digest == "" {
		return a.add(ctx, archive)
	}
	path, err, shared := a.downloading.Do(digest, func() (any, error) {
		if path := a.find(digest); path != "" {
			return path, nil
		}
		return a.add(ctx, archive)
	})
	if err != nil && shared { // The load that began it may have been given up.
		return a.add(ctx, archive)
	}
	return path.(string), err
}

func (a *archives) find(digest string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	for path, held := range a.files {
		if held == digest {
			return path
		}
	}
	return ""
}

func (a *archives) add(ctx context.Context, archive api.Archive) (string, error) {
	a.mu.Lock()
	link := a.links[archive.URL]
	a.mu.Unlock()
	if link == "" {
		return "", errors.New("the pod has no link to the archive")
	}
	file, err := os.CreateTemp(a.dir, ".archive-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := download(ctx, link, archive.SHA256(), file); err != nil {
		os.Remove(file.Name())
		return "", err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.files[file.Name()] = archive.SHA256()
	return file.Name(), nil
}

// download retries until ctx ends if an error may be temporary, as when the controller restarts.
func download(ctx context.Context, link, digest string, file *os.File) (err error) {
	var got string
	done := retry.Until(ctx, time.Second, func() bool {
		got, err = fetch(ctx, link, file)
		_, local := errors.AsType[*fs.PathError](err)
		refusal, refused := errors.AsType[*apierrors.StatusError](err)
		return err == nil || local || refused && refusal.ErrStatus.Code < http.StatusInternalServerError
	})
	switch {
	case !done:
		return fmt.Errorf("the archive could not be downloaded in time: %w", err)
	case err == nil && digest != "" && got != digest:
		return fmt.Errorf("the archive has the SHA-256 %s, where %s was expected", got, digest)
	}
	return err
}

func fetch(ctx context.Context, link string, file *os.File) (digest string, err error) {
	body, err := web.Peer{URL: link}.Open(ctx, http.MethodGet, "", nil)
	if err != nil {
		return "", err
	}
	defer body.Close()
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(io.NewOffsetWriter(file, 0), hash), body)
	if err != nil {
		return "", err
	}
	return hex.EncodeToString(hash.Sum(nil)), file.Truncate(size)
}
