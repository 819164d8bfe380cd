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
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// archives turns the archives of the loads that are under way into local files.
type archives struct {
	dir string

	mu    sync.Mutex
	loads int
	links map[string]string
	files []string
}

func newArchives(dir string) *archives { return &archives{dir: dir, links: map[string]string{}} }

// register makes a load's links known. Links and files are dropped when no load is left.
func (a *archives) register(links map[string]string) (release func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.loads++
	maps.Copy(a.links, links)
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.loads--
		if a.loads == 0 {
			for _, path := range a.files {
				os.Remove(path)
			}
			a.files = nil
			clear(a.links)
		}
	}
}

// open is a workload.OpenArchive for all but literals, which the agent package reads in place.
func (a *archives) open(ctx context.Context, archive api.Archive) (string, error) {
	file, err := os.CreateTemp(a.dir, ".archive-")
	if err != nil {
		return "", err
	}
	defer file.Close()
	a.mu.Lock()
	a.files = append(a.files, file.Name())
	link := a.links[archive.URL]
	a.mu.Unlock()

	return file.Name(), download(ctx, link, archive.SHA256(), file)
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
