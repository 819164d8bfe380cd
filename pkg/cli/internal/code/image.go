package code

import "fission.local/fission/pkg/server/api"

// KeepDigest gives an image that is stated only by its tag the digest that the server has filled in for it,
// so that the two compare as equal.
func KeepDigest(stated *api.Archive, stored api.Archive) {
	if image := stated.OCI; image != nil && image.Digest == "" && stored.OCI != nil && stored.OCI.Image == image.Image {
		image.Digest = stored.OCI.Digest
	}
}
