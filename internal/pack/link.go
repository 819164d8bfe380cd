package pack

import (
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
)

// relativeTarget returns a link's target in the form that works wherever it is unpacked.
func relativeTarget(link string) (string, error) {
	target, err := os.Readlink(link)
	if err != nil || !filepath.IsAbs(target) {
		return target, err
	}
	return filepath.Rel(filepath.Dir(link), target)
}

// checkLinks refuses a link that works on disk and would not in the archive.
func (f *Files) checkLinks() error {
	for _, name := range slices.Sorted(maps.Keys(f.entries)) {
		link := f.entries[name]
		if link.link == "" {
			continue
		}
		reached := path.Join(path.Dir(name), link.link)
		if _, err := os.Stat(link.path); !filepath.IsLocal(reached) || err == nil && !f.holds(reached) {
			return fmt.Errorf("%s links to %s, which is not being packed; copy that in, or list the link in %s",
				link.path, link.link, ignoreFile)
		}
	}
	return nil
}

// holds reports whether name is in the archive, or lies beyond a link that is.
func (f *Files) holds(name string) bool {
	if _, ok := f.entries[name]; ok || name == "." {
		return true
	}
	for ; name != "."; name = path.Dir(name) {
		if f.entries[name].link != "" {
			return true
		}
	}
	return false
}
