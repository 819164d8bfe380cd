package oci

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"

	"fission.local/fission/pkg/server/api"
)

const addressPrefix = "fission://images/"

// source is an image, with the namespace of its pull secrets.
type source struct {
	Namespace string
	api.OCIArchive
}

// Locate turns the archive of a package in some namespace into one with a URL, if it is an image. Drivers
// and agents then treat it as any other, and the URL comes back to Images.Open.
func Locate(archive api.Archive, namespace string) api.Archive {
	if archive.OCI != nil {
		text, _ := json.Marshal(source{namespace, *archive.OCI}) // It is made of strings.
		return api.Archive{Type: "url", URL: addressPrefix + url.PathEscape(string(text))}
	}
	if Located(archive) { // kubectl can write such a URL, and name another namespace's secrets in it.
		archive.URL = ""
	}
	return archive
}

// Located reports whether an archive has a URL that Locate makes.
func Located(archive api.Archive) bool { return strings.HasPrefix(archive.URL, addressPrefix) }

func sourceOf(located api.Archive) (s source, err error) {
	text, err := url.PathUnescape(strings.TrimPrefix(located.URL, addressPrefix))
	if err == nil {
		err = json.Unmarshal([]byte(text), &s)
	}
	if err != nil {
		return s, fmt.Errorf("the image's address is damaged: %w", err)
	}
	return s, nil
}
