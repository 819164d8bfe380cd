package golang

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"fission.local/fission/internal/runtimes/descriptor"
)

// arrange turns the source into what an app runs in. Names has the name of each program, by its folder.
func (c *compiler) arrange(names map[string]string) error {
	err := os.RemoveAll(filepath.Join(c.module, hostFolder))
	for _, file := range c.manifests() {
		err = errors.Join(err, removeVendor(filepath.Dir(file)))
	}
	owners := map[string][]string{}
	for _, dir := range slices.Sorted(maps.Keys(names)) {
		// A Procfile or a command calls a program by the name that Go gives it.
		link := filepath.Join(c.module, "bin", names[dir])
		target, _ := filepath.Rel(filepath.Dir(link), filepath.Join(dir, executable))
		err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o755), os.RemoveAll(link), os.Symlink(target, link))
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if name := entry.Name(); name != executable && filepath.Ext(name) != ".go" {
				owners[name] = append(owners[name], dir)
			}
		}
	}
	// A program runs in its module's folder, but may expect the files beside its source to be there too.
	for name, dirs := range owners {
		target := filepath.Join(c.module, name)
		switch _, missing := os.Lstat(target); {
		case missing == nil:
		case len(dirs) > 1:
			fmt.Fprintf(c.Log, "Several programs have a %q of their own. One that opens it by that name must be "+
				"deployed from its own folder.\n", name)
		default:
			err = errors.Join(err, duplicate(filepath.Join(dirs[0], name), target))
		}
	}
	return err
}

// removeVendor leaves a folder of that name that holds other things, such as scripts for browsers.
func removeVendor(dir string) error {
	if vendor := filepath.Join(dir, "vendor"); descriptor.HasContent(filepath.Join(vendor, "modules.txt")) {
		return os.RemoveAll(vendor)
	}
	return nil
}

// duplicate makes no symbolic link, since filepath.Walk would not enter one.
func duplicate(from, to string) error {
	entries, err := os.ReadDir(from)
	if info, _ := os.Lstat(from); info == nil || info.Mode()&os.ModeSymlink != 0 {
		target, err := filepath.EvalSymlinks(from)
		if err != nil {
			return nil // A link that leads nowhere is not missed.
		}
		parent, _ := filepath.EvalSymlinks(filepath.Dir(to))
		target, _ = filepath.Rel(parent, target)
		return os.Symlink(target, to)
	} else if err != nil {
		return os.Link(from, to)
	}
	err = os.Mkdir(to, 0o755)
	for _, entry := range entries {
		err = errors.Join(err, duplicate(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())))
	}
	return err
}
