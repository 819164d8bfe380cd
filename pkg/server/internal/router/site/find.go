package site

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web/http1"
)

const (
	indexPage    = "index.html"
	notFoundPage = "404.html"
)

// Found is what a site has for a path.
type Found struct {
	// Status is 200, 404, or 301 if the path needs a last slash added or taken away.
	Status int
	// file is nil for a 404 with no page.
	file *file
	// byAccept is set if the answer depends on whether the caller asked for a page.
	byAccept bool
}

// Find takes a path as the caller wrote it. It tidies nothing, so dot segments, doubled slashes and the like name no
// file, and a file has no paths but those that Found.Paths lists.
func (s Site) Find(escaped string, header http1.Header) Found {
	name, byName := escaped[1:], s.entry.files.byName
	if strings.Contains(name, "%") {
		decoded, err := url.PathUnescape(name)
		if err != nil || strings.Count(decoded, "/") != strings.Count(name, "/") {
			return s.notFound()
		}
		name = decoded
	}
	if f := byName[name]; f != nil {
		return Found{Status: http.StatusOK, file: f}
	}
	page, moved := name+".html", name+"/"+indexPage
	if folder, slashed := strings.CutSuffix(name, "/"); slashed || name == "" {
		page, moved = name+indexPage, folder+".html"
	}
	if f := byName[page]; f != nil {
		return Found{Status: http.StatusOK, file: f}
	}
	if f := byName[moved]; f != nil {
		return Found{Status: http.StatusMovedPermanently, file: f}
	}
	return s.fallBack(name, header)
}

// fallBack spares a missing asset, which must fail rather than be read as a page.
func (s Site) fallBack(name string, header http1.Header) Found {
	page, found := s.entry.files.byName[path.Clean(s.fallback)], s.notFound()
	known, hasExtension := typeByName(name), path.Ext(name) != ""
	if page == nil || known != "" && known != htmlType || !isServed(name, false) || strings.HasPrefix(name, ".") {
		return found
	}
	// A path such as /users/first.last may be either.
	found.byAccept = hasExtension && known == ""
	if !found.byAccept || strings.Contains(header.Get("Accept"), htmlType) {
		found.Status, found.file = http.StatusOK, page
	}
	return found
}

func (s Site) notFound() Found {
	return Found{Status: http.StatusNotFound, file: s.entry.files.byName[notFoundPage]}
}

// Paths lists every decoded path that names the file which was found. Whatever protects one must protect them all.
func (f Found) Paths() []string {
	if f.file == nil {
		return nil
	}
	paths := []string{"/" + f.file.name}
	if clean, isPage := strings.CutSuffix(paths[0], ".html"); isPage {
		paths = append(paths, clean)
	}
	if folder, isIndex := strings.CutSuffix(paths[0], "/"+indexPage); isIndex {
		paths = append(paths, folder+"/", folder)
	}
	return paths
}

// Try gets the files of a trial, and fails unless they have its page.
func (c *Cache) Try(ctx context.Context, trial table.Trial) error {
	s, _, err := c.Open(ctx, &trial.Site, time.Now())
	if err != nil {
		return err
	}
	defer s.Close()
	if s.fallback != "" && s.entry.files.byName[path.Clean(s.fallback)] == nil {
		return fmt.Errorf("the site lacks its fallback page, %s. %s", s.fallback, s.contents())
	}
	escaped, _, _ := strings.Cut(trial.Path, "?")
	switch found := s.Find(escaped, nil); {
	case found.Status != http.StatusNotFound:
		return nil
	case escaped == "/":
		return fmt.Errorf("the site has no %s. %s\nName its folder with --static, or another page with --check",
			indexPage, s.contents())
	}
	return fmt.Errorf("GET %s answered 404 Not Found. %s", trial.Path, s.contents())
}

// contents names the files nearest the top.
func (s Site) contents() string {
	const most = 10
	names := slices.Sorted(maps.Keys(s.entry.files.byName))
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	switch {
	case len(names) == 0:
		return "It has no file that may be served."
	case len(names) > most:
		names = append(names[:most], "…")
	}
	return "It has: " + strings.Join(names, ", ")
}
