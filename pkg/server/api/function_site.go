package api

import (
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Site is a folder of a function's package, which the routers serve.
// +kubebuilder:object:generate=true
type Site struct {
	// Directory is relative to the app's folder in the built package.
	Directory string `json:"directory,omitempty"`
	// Fallback is the page for paths that name no file, as a single-page app needs.
	Fallback string `json:"fallback,omitempty"`
}

func (s *FunctionSpec) validateSite(path *field.Path) field.ErrorList {
	if s.Site == nil {
		return nil
	}
	return check(s.Site.Directory == "" || filepath.IsLocal(s.Site.Directory),
		path.Child("site", "directory"), s.Site.Directory, "must be a folder inside the project")
}
