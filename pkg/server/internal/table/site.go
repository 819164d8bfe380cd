package table

import "fission.local/fission/pkg/server/api"

// Site is a version of a function that the routers serve as files.
type Site struct {
	Files    SiteFiles `json:"files"`
	Fallback string    `json:"fallback,omitempty"`
}

// SiteFiles tells the controller which files a router wants.
type SiteFiles struct {
	// ID is equal for sites that have the same files.
	ID string `json:"id"`
	// Code has only the checksum of a literal that is stored, as the table would grow too large with its bytes.
	Code        api.Archive `json:"code"`
	LiteralSize int         `json:"literalSize,omitempty"`
	// App is the package's directory, and Directory the site's within that.
	App       string `json:"app,omitempty"`
	Directory string `json:"directory,omitempty"`
}

// Trial asks every router to get a site that does not serve yet, and to check that it has a page at Path.
type Trial struct {
	ID   string `json:"id"`
	Site Site   `json:"site"`
	Path string `json:"path"`
}

// TrialResult is one router's answer to a Trial.
type TrialResult struct {
	ID string `json:"id"`
	// Failure is "" if the site has passed.
	Failure string `json:"failure,omitempty"`
}
