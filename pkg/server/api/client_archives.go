package api

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"time"
)

func archivePath(id string) string { return "/v2/archives/" + url.PathEscape(id) }

// UploadArchive streams content to the archive service. StoredArchive refers to it by the
// ID returned. If wantID is not "", other content is refused.
func (c *Client) UploadArchive(ctx context.Context, content io.Reader, wantID string) (ArchiveInfo, error) {
	var info ArchiveInfo
	body, err := c.open(ctx, http.MethodPost, "/v2/archives", url.Values{"sha256": {wantID}}, content)
	if err != nil {
		return info, err
	}
	defer body.Close()
	err = json.NewDecoder(body).Decode(&info)
	return info, err
}

// KeepArchive stands in for uploading content that the service may hold already: it renews
// the content's age, so that it is not collected just now, or fails as not found.
func (c *Client) KeepArchive(ctx context.Context, id string) (ArchiveInfo, error) {
	var info ArchiveInfo
	err := c.call(ctx, http.MethodPost, archivePath(id)+"/keep", nil, nil, &info)
	return info, err
}

// DownloadArchive streams content from the archive service.
func (c *Client) DownloadArchive(ctx context.Context, id string) (io.ReadCloser, error) {
	return c.open(ctx, http.MethodGet, archivePath(id), nil, nil)
}

// ArchiveLinkPrefix is the start of an ArchiveLink's path. The archive's id follows it.
const ArchiveLinkPrefix = "/fission-function/-/archives/"

// ArchiveLink lets anybody fetch one archive from the router for a time.
type ArchiveLink struct {
	// Path follows the router's URL. Its query is a credential.
	Path    string    `json:"path"`
	Expires time.Time `json:"expires"`
}

// LinkToArchive makes a link to content in the archive service.
func (c *Client) LinkToArchive(ctx context.Context, id string) (ArchiveLink, error) {
	var link ArchiveLink
	err := c.call(ctx, http.MethodPost, archivePath(id)+"/link", nil, nil, &link)
	return link, err
}

// ListArchives describes all that the archive service holds.
func (c *Client) ListArchives(ctx context.Context) ([]ArchiveInfo, error) {
	var infos []ArchiveInfo
	err := c.call(ctx, http.MethodGet, "/v2/archives", nil, nil, &infos)
	return infos, err
}

// DeleteArchive removes content that no package or revision refers to.
func (c *Client) DeleteArchive(ctx context.Context, id string) error {
	return c.call(ctx, http.MethodDelete, archivePath(id), nil, nil, nil)
}
