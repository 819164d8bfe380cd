package view

import (
	"cmp"

	"fission.local/fission/pkg/server/api"
)

// Site describes the files that a function serves, or is "" if it is code.
func Site(site *api.Site) string {
	if site == nil {
		return ""
	}
	text := "the files in " + cmp.Or(site.Directory, "its folder")
	if site.Fallback != "" {
		text += ", with " + site.Fallback + " for any other page"
	}
	return text
}
