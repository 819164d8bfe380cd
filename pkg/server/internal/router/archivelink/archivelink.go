// Package archivelink makes and serves the addresses at which any HTTP client can fetch an uploaded archive.
// The routers serve them, since the controller may be reachable only through Kubernetes.
package archivelink

import (
	"crypto/hmac"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/archive"
	"fission.local/fission/pkg/server/internal/web"
)

// Pattern is where the controller serves Make.
const Pattern = "POST /v2/archives/{id}/link"

const lifetime = 24 * time.Hour

func sign(token, id, expires string) string { return web.Derive(token, "archive link "+expires+" "+id) }

func newLink(token, id string, now time.Time) api.ArchiveLink {
	end := now.Add(lifetime).Truncate(time.Second)
	expires := strconv.FormatInt(end.Unix(), 10)
	query := url.Values{"expires": {expires}, "signature": {sign(token, id, expires)}}
	return api.ArchiveLink{Path: api.ArchiveLinkPrefix + url.PathEscape(id) + "?" + query.Encode(), Expires: end}
}

// Make answers api.Client.LinkToArchive.
func Make(token string) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		return web.JSON(w, http.StatusOK, newLink(token, r.PathValue("id"), time.Now()))
	})
}

// Serve passes on an archive from the controller to whoever has its link.
func Serve(controller web.Peer) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		id, query := strings.TrimPrefix(r.URL.Path, api.ArchiveLinkPrefix), r.URL.Query()
		expires, _ := strconv.ParseInt(query.Get("expires"), 10, 64)
		signed := hmac.Equal([]byte(query.Get("signature")), []byte(sign(controller.Token, id, query.Get("expires"))))
		if !signed || time.Now().Unix() > expires {
			return web.Errorf(http.StatusForbidden,
				"this link is not valid, or no longer; get one with: fission archive get-url")
		}
		source, err := url.Parse(archive.Link(controller, api.StoredArchive(id)))
		if err != nil {
			return err
		}
		r = r.Clone(r.Context())
		r.URL = source
		web.Peer{URL: controller.URL}.Proxy("the controller", "", "").ServeHTTP(w, r)
		return nil
	})
}
