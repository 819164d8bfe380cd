package source

import (
	"context"
	"io"
	"net/url"
	"time"

	"fission.local/fission/pkg/cli/internal/backup/legacy"
	"fission.local/fission/pkg/cli/internal/backup/snapshot"
	"fission.local/fission/pkg/server/api"
)

// Foreign is a running installation of one of Fission's own releases.
type Foreign interface {
	// Document reads the objects of a namespace, or of all if it is "".
	Document(ctx context.Context, namespace string) (*legacy.Document, error)
	// Get is a Get.
	Get(ctx context.Context, id snapshot.ID) (api.Object, error)
	// Storage is a Storage.
	Storage(ctx context.Context, address *url.URL) (io.ReadCloser, error)
	// DeleteTPRs removes the definitions of the ThirdPartyResources, and with them all their objects.
	DeleteTPRs(ctx context.Context) error
}

// Storage opens an archive of Fission's storage service, by the URL that a package has for it.
type Storage func(ctx context.Context, address *url.URL) (io.ReadCloser, error)

// requestTimeout bounds each request to an old server, other than for an archive.
const requestTimeout = 2 * time.Minute
