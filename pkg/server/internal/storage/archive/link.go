package archive

import (
	"crypto/hmac"
	"net/http"
	"net/url"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// LinkPath is where the controller serves links.
const LinkPath = "/internal/archive"

// Link is an address from which a pod can get one archive, which is not a literal, and no other.
func Link(controller web.Peer, archive api.Archive) string {
	query := url.Values{
		"url": {archive.URL}, "sha256": {archive.Checksum.Sum}, "signature": {sign(controller.Token, archive)},
	}
	return controller.URL + LinkPath + "?" + query.Encode()
}

func sign(token string, archive api.Archive) string {
	return web.Derive(token, "archive "+archive.Checksum.Sum+" "+archive.URL)
}

func linked(link *url.URL) api.Archive {
	query := link.Query()
	return api.Archive{URL: query.Get("url"), Checksum: api.Checksum{Sum: query.Get("sha256")}}
}

// IsLink reports whether Link has made an address with a token.
func IsLink(link *url.URL, token string) bool {
	return hmac.Equal([]byte(link.Query().Get("signature")), []byte(sign(token, linked(link))))
}

// ServeLink serves an address that IsLink.
func (s *Store) ServeLink(w http.ResponseWriter, r *http.Request) error {
	path, err := s.Open(r.Context(), linked(r.URL))
	if err != nil {
		// Any 5xx would make a pod try again, as it does while the controller restarts.
		return web.Errorf(http.StatusFailedDependency, "%v", err)
	}
	http.ServeFile(w, r, path)
	return nil
}
