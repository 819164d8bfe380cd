package project

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/runtimes/node"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/server/api"
)

// siteAnnotation holds the site that detection last found. Where the function differs from that, the user has chosen.
const siteAnnotation = "fission.io/detected-site-v1"

const indexPage = "index.html"

// SiteFlags are nil if they were not given. An empty Directory goes back to detection, and an empty Fallback is none.
type SiteFlags struct{ Directory, Fallback *string }

func (f SiteFlags) hasDirectory() bool { return f.Directory != nil && *f.Directory != "" }

// siteState is what an app knows of itself as a site.
type siteState struct {
	// stated is the site that a project's own file names, and exclude what that keeps out of it.
	stated  *api.Site
	exclude []string
	// plain is set for a site that is served as it is, and so has no environment.
	plain *api.Site
	// chosen is set once Prepare has found the app to be a site.
	chosen, warnedOfPrefix bool
}

// mayBeSite reports whether an earlier deploy may have named a folder of pages, which only the cluster knows.
func (a *App) mayBeSite() bool {
	below, _ := fs.Glob(os.DirFS(a.dir), "*/"+indexPage)
	deeper, _ := fs.Glob(os.DirFS(a.dir), "*/*/"+indexPage)
	site, _ := a.detectSite()
	pages, _ := fs.Glob(os.DirFS(a.dir), "*.html")
	return a.file == "" && (site != nil || a.Site.hasDirectory() || len(pages)+len(below)+len(deeper) > 0)
}

// detectSite returns nil for a folder that is no site. Built is set if its framework makes the files.
func (a *App) detectSite() (site *api.Site, built bool) { return a.siteWith(a.detector()) }

// detector runs runtimes.Detect on the folder at most once for each language.
type detector func(api.Builtin) (descriptor.Project, error)

// detector returns one that is for a single reading of the folder.
func (a *App) detector() detector {
	known := map[api.Builtin]func() (descriptor.Project, error){}
	return func(language api.Builtin) (descriptor.Project, error) {
		if known[language] == nil {
			known[language] = sync.OnceValues(func() (descriptor.Project, error) { return runtimes.Detect(language, a.dir) })
		}
		return known[language]()
	}
}

func (a *App) siteWith(detect detector) (site *api.Site, built bool) {
	if a.file != "" {
		return nil, false
	}
	if a.site.stated != nil {
		return a.site.stated, false
	}
	settings, staticfileErr := textfile.Read(filepath.Join(a.dir, "Staticfile"))
	setting := func(name string) string {
		found := regexp.MustCompile(`(?m)^` + name + `: *["']?([^\s"']*)`).FindSubmatch(settings)
		return string(append(found, nil, nil)[1])
	}
	if slices.Contains(a.languages, api.Node) {
		found, _ := detect(api.Node)
		site, built = found.Site.DeepCopy(), found.Site != nil
	}
	for _, folder := range []string{setting("root"), "", "public"} {
		hasIndex := isFile(filepath.Join(a.dir, folder, indexPage))
		if site == nil && hasIndex && (staticfileErr == nil || !a.hasServer(folder)) {
			site = &api.Site{Directory: folder}
		}
	}
	switch {
	case site == nil:
	case setting("index_fallback") == "true" || setting("pushstate") == "enabled":
		site.Fallback = indexPage
	case setting("index_fallback") == "false":
		site.Fallback = ""
	}
	return site, built
}

// hasServer reports whether the pages in a folder belong to a program, or are only the input of a build.
func (a *App) hasServer(folder string) bool {
	if found, _ := runtimes.Detect(api.Binary, a.dir); found.Command != "" || a.foreign != "" ||
		node.Script(a.dir, "build") != "" {
		return true
	}
	page, _ := textfile.Read(filepath.Join(a.dir, folder, indexPage))
	return slices.ContainsFunc(a.languages, func(language api.Builtin) bool {
		found, err := runtimes.Detect(language, a.dir)
		starts := found.Starts()
		switch runtime := runtimes.Get(language); {
		case language == api.Binary:
			return false
		case language != api.Node:
			hasManifest := slices.ContainsFunc(runtime.Manifests, func(name string) bool { return hasFile(a.dir, name) })
			return hasManifest || slices.ContainsFunc(starts, descriptor.Start.IsApp) ||
				err == nil && runtime.HasFunction != nil && runtime.HasFunction(a.dir)
		case node.Script(a.dir, "start") != "":
			return !frameworks.OnlyServesFiles(node.Script(a.dir, "start"))
		}
		return slices.ContainsFunc(starts, func(start descriptor.Start) bool {
			isForBrowsers := start.Entrypoint != "" && strings.Contains(string(page), start.Entrypoint+`"`)
			return !isForBrowsers && (start.IsApp() || start.Entrypoint != "" && runtimes.Get(language).HasFunction(a.dir))
		})
	})
}

// hasFile ignores the letter case of the name.
func hasFile(dir, name string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return strings.EqualFold(entry.Name(), name) })
}

// chooseSite prefers the flags, then an earlier choice, then what was found. It is nil if the function is code.
func (a *App) chooseSite(existing *api.Function, detected *api.Site) *api.Site {
	if a.file != "" || a.Start.hasEntry() || a.Image.Dockerfile != nil && *a.Image.Dockerfile != "" ||
		!a.Site.hasDirectory() && a.keepsItsEntry(existing) {
		return nil
	}
	var recorded *api.Site
	_ = json.Unmarshal([]byte(existing.Annotations[siteAnnotation]), &recorded) // Without a record, all was chosen.
	site, current := detected.DeepCopy(), existing.Spec.Site
	directory, fallback := a.Site.Directory, a.Site.Fallback
	// A site that has lost its index page must fail its check, and not have its scripts run as a server.
	if site == nil && current != nil && directory == nil && !a.hasServer(current.Directory) {
		site = current.DeepCopy()
	}
	if current != nil && directory == nil && (recorded == nil || current.Directory != recorded.Directory) {
		directory = new(cmp.Or(current.Directory, "."))
	}
	if current != nil && fallback == nil && current.Fallback != cmp.Or(recorded, &api.Site{}).Fallback {
		fallback = &current.Fallback
	}
	if directory != nil && *directory != "" {
		site = cmp.Or(site, &api.Site{})
		site.Directory = strings.TrimPrefix(path.Clean("/"+filepath.ToSlash(*directory)), "/")
	}
	if site != nil && fallback != nil {
		site.Fallback = strings.TrimPrefix(*fallback, "/")
	}
	return site
}

func (f StartFlags) hasEntry() bool {
	return f.hasCommand() || f.Entrypoint != nil && *f.Entrypoint != ""
}

// keepsItsEntry reports whether the user has said how a function starts, and no flag takes that back.
func (a *App) keepsItsEntry(fn *api.Function) bool {
	var recorded descriptor.Start
	_ = json.Unmarshal([]byte(fn.Annotations[detectedAnnotation]), &recorded)
	current := startOf(fn)
	return a.Start.Entrypoint == nil && a.Start.Command == nil && hasEntry(current) && !sameEntry(current, recorded)
}

// prepareSite reports whether the app is a site that needs no environment. One that is built gets Node's.
func (a *App) prepareSite(existing *api.Function) (plain bool, _ error) {
	if a.deployed.function != nil {
		existing = a.deployed.function
	}
	detected, built := a.detectSite()
	site := a.chooseSite(existing, detected)
	switch {
	case a.Site.hasDirectory() && (a.file != "" || !filepath.IsLocal(*a.Site.Directory)):
		return false, session.Usagef("--static takes a folder inside the project, as in: fission deploy --static dist")
	case site == nil && a.Site.Fallback != nil:
		return false, session.Usagef("--fallback is for a site; name its folder with --static")
	case site == nil || a.Environment != "" && !built && !a.Site.hasDirectory() && existing.Spec.Site == nil:
		return false, nil
	}
	a.unknown, a.needsImage, a.Image.Dockerfile = nil, false, new("")
	if built || node.Script(a.dir, "build") != "" {
		a.languages = []api.Builtin{api.Node}
	} else if a.Environment == "" {
		a.site.plain = site
	}
	a.site.chosen = true
	return a.site.plain != nil, nil
}

// applySite says on a function that it is a site, and reports whether it is one.
func (a *App) applySite(o *objects, found descriptor.Project, detect detector) (bool, error) {
	fn := o.function
	detected, _ := a.siteWith(detect)
	site := a.chooseSite(fn, detected)
	if !a.site.chosen || cmp.Or(site, a.site.plain) == nil {
		fn.Spec.Site = nil
		delete(fn.Annotations, siteAnnotation)
		return false, nil
	}
	site = cmp.Or(site, a.site.plain)
	leaveContainer(fn)
	setStart(fn, descriptor.Start{})
	record, _ := json.Marshal(detected)
	fn.Spec.Site, fn.Annotations[siteAnnotation], fn.Annotations[detectedAnnotation] = site, string(record), "{}"
	text := "a static site"
	if a.site.plain == nil {
		tools := slices.Compact([]string{string(a.language), cmp.Or(found.PackageManager, string(a.language))})
		text = fmt.Sprintf("%s (%s), a static site", cmp.Or(found.Framework, "a project"), strings.Join(tools, ", "))
	} else if folder := filepath.Join(a.dir, site.Directory); descriptor.IsFolder(folder) {
		o.input.Include, o.input.Exclude = []string{cmp.Or(site.Directory, ".")}, a.site.exclude
	} else {
		return true, fmt.Errorf("there is no folder %s\nBuild the site first, or name its folder with --static", folder)
	}
	if site.Directory != "" {
		text += " in " + site.Directory
	}
	if site.Fallback != "" {
		text += ", with " + site.Fallback + " for any other page"
	}
	if text != a.found {
		a.found = text
		a.deployer.IO.Notef("Found %s", text)
		a.warnOfRules(site.Directory)
	}
	return true, nil
}

// warnOfRules names the files with which other servers redirect, add headers or ask for a password.
func (a *App) warnOfRules(directory string) {
	var files []string
	for _, folder := range []string{".", "public", "static", directory} {
		for name := range strings.FieldsSeq("Caddyfile nginx.conf .htaccess _redirects _headers Staticfile.auth") {
			if file := path.Join(folder, name); descriptor.HasContent(filepath.Join(a.dir, file)) &&
				!slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	if len(files) > 0 {
		a.deployer.IO.Warnf("the rules in %s are not followed, so the site has none of their redirects, headers or passwords",
			strings.Join(files, ", "))
	}
}

// warnOfPrefix is for a site whose build may have written links from the host's root.
func (a *App) warnOfPrefix(fn *api.Function, prefix string) {
	prefix = strings.TrimSuffix(prefix, "/")
	if fn.Spec.Site != nil && prefix != "" && !a.site.warnedOfPrefix {
		a.site.warnedOfPrefix = true
		a.deployer.IO.Notef("The site is under %s, so its links that start with \"/\" must start with that. "+
			"Build it with that base path, or give it a --host", prefix)
	}
}
