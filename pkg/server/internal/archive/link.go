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

// Links serves the links that were made with a token.
func (s *Store) Links(token string) http.Handler {
	return web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		query := r.URL.Query()
		archive := api.Archive{URL: query.Get("url"), Checksum: api.Checksum{Sum: query.Get("sha256")}}
		if !hmac.Equal([]byte(query.Get("signature")), []byte(sign(token, archive))) {
			return web.Errorf(http.StatusUnauthorized, "this link was not made by this installation")
		}
		path, err := s.Open(r.Context(), archive)
		if err != nil {
			// Any 5xx would make a pod try again, as it does while the controller restarts.
			return web.Errorf(http.StatusFailedDependency, "%v", err)
		}
		http.ServeFile(w, r, path)
		return nil
	})
}
