package api

import (
	"path/filepath"
	"slices"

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
	isInside := func(name string) bool { return name == "" || filepath.IsLocal(name) }
	unset := func(name string, holds bool) field.ErrorList {
		return check(holds, path.Child(name), field.OmitValueType{}, "a site is served as files, and has no instance")
	}
	return slices.Concat(
		check(isInside(s.Site.Directory), path.Child("site", "directory"), s.Site.Directory,
			"must be a folder inside the project"),
		check(isInside(s.Site.Fallback), path.Child("site", "fallback"), s.Site.Fallback,
			`must be a page inside the site, such as "index.html"`),
		unset("InvokeStrategy", s.Executor() == PoolManager),
		unset("package", s.Package.FunctionName == ""),
		unset("kind", s.Kind == ""),
		unset("command", s.Command == ""),
		unset("release", s.Release == ""),
		unset("workers", len(s.Workers) == 0),
		unset("writes", !s.KeepsData()),
		unset("retainPods", s.RetainPods == 0),
		unset("tool", s.Tool == nil),
	)
}

// validateEnvironmentName lets the name be left out where nothing is built or run.
func validateEnvironmentName(spec *field.Path, environment Reference, needed bool) field.ErrorList {
	if environment.Name == "" && !needed {
		return nil
	}
	return validateName(spec.Child("environment", "name"), environment.Name)
}
