package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"strings"
	"time"

	"fission.local/fission/internal/download"
	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Fetcher gets the content of archives that are only URLs.
type Fetcher struct {
	Spool *snapshot.Spool
	// Storage, if set, opens the archives of Fission's storage service, whose URLs lead nowhere from here.
	Storage  Storage
	Progress snapshot.Progress

	// Fetched is what has arrived, by URL.
	Fetched map[string]legacy.Fetched
	// failed holds errors by URL and, for one that cannot be dialled, by host.
	failed map[string]error
}

// Gather completes a snapshot's archives, and returns those that it could not. Those of
// Fission's own releases become stored ones; ours keep their URL, and get a checksum.
func (f *Fetcher) Gather(ctx context.Context, s *snapshot.Snapshot) (Missing, error) {
	if f.Fetched == nil {
		f.Fetched, f.failed = map[string]legacy.Fetched{}, map[string]error{}
	}
	var missing Missing
	for _, entry := range s.Entries {
		for _, archive := range snapshot.ArchivesOf(entry.Object) {
			var disk *snapshot.SpoolError
			switch err := f.complete(ctx, s, archive); {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case errors.As(err, &disk):
				return nil, disk
			case err != nil:
				missing = append(missing, MissingArchive{Holder: entry.ID, URL: archive.URL, Cause: err})
			}
		}
	}
	missing.findUsers(s)
	return missing, nil
}

func (f *Fetcher) complete(ctx context.Context, s *snapshot.Snapshot, archive *api.Archive) error {
	if len(archive.Literal) > 0 {
		return nil
	}
	id := archive.SHA256()
	if !s.Has(*archive) {
		fetched, err := f.fetchOnce(ctx, *archive)
		if err != nil {
			return err
		}
		if id != "" && id != fetched.SHA256 {
			return fmt.Errorf("its SHA-256 is %s, and the package expects %s", fetched.SHA256, id)
		}
		id, s.Archives[fetched.SHA256] = fetched.SHA256, fetched.Content
	}
	stored := api.StoredArchive(id)
	if s.Origin != snapshot.Own {
		*archive = stored
	} else if archive.SHA256() == "" {
		archive.Checksum = stored.Checksum
	}
	return nil
}

func (f *Fetcher) fetchOnce(ctx context.Context, archive api.Archive) (legacy.Fetched, error) {
	if _, stored := archive.StoredID(); stored {
		return legacy.Fetched{}, errors.New("it is absent or damaged")
	}
	address, err := url.Parse(archive.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return legacy.Fetched{}, errors.New("its address is not an http or https URL")
	}
	if fetched, ok := f.Fetched[archive.URL]; ok {
		return fetched, nil
	}
	if err := errors.Join(f.failed[archive.URL], f.failed[address.Host]); err != nil {
		return legacy.Fetched{}, err
	}
	f.Progress("archive %d", len(f.Fetched)+1)
	fetched, err := f.fetch(ctx, address)
	var network *net.OpError
	switch {
	case err == nil:
		f.Fetched[archive.URL] = fetched
	case errors.As(err, &network) && network.Op == "dial":
		f.failed[address.Host] = err // Or each of its archives would wait out the timeout.
	default:
		f.failed[archive.URL] = err
	}
	return fetched, err
}

// stallTimeout is how long a server may send nothing.
const stallTimeout = time.Minute

func (f *Fetcher) fetch(ctx context.Context, address *url.URL) (fetched legacy.Fetched, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(stallTimeout, func() { cancel(fmt.Errorf("the server sent nothing for %s", stallTimeout)) })
	defer stalled.Stop()
	body, err := f.open(ctx, address)
	if err != nil {
		return fetched, err
	}
	defer body.Close()
	fetched.SHA256, fetched.Content, err = f.Spool.Add(watchedReader{body, stalled})
	return fetched, err
}

func inStorageService(address *url.URL) bool {
	return strings.HasSuffix(address.Path, "/v1/archive") && address.Query().Get("id") != ""
}

func (f *Fetcher) open(ctx context.Context, address *url.URL) (io.ReadCloser, error) {
	if f.Storage != nil && inStorageService(address) {
		return f.Storage(ctx, address)
	}
	response, err := download.Guard{AllowLoopback: true}.Get(ctx, address.String())
	if err != nil {
		return nil, err
	}
	if err := f.Spool.CheckSize(response.ContentLength); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response.Body, nil
}

type watchedReader struct {
	io.Reader
	stalled *time.Timer
}

func (r watchedReader) Read(into []byte) (int, error) {
	r.stalled.Reset(stallTimeout)
	return r.Reader.Read(into)
}
