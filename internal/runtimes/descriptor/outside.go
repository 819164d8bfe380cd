package descriptor

import (
	"path/filepath"
	"slices"
)

// Outside gives the Root and the Include of a project in dir whose build reads some paths. Root is no lower than top,
// and is "" if all of them are in dir. The arguments are absolute.
func Outside(dir, top string, paths []string) (root string, include []string) {
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return isWithin(path, dir) })
	if len(paths) == 0 {
		return "", nil
	}
	root = top
	for slices.ContainsFunc(paths, func(path string) bool { return !isWithin(path, root) }) {
		root = filepath.Dir(root)
	}
	for _, path := range paths {
		if !slices.ContainsFunc(paths, func(other string) bool { return other != path && isWithin(path, other) }) {
			relative, _ := filepath.Rel(root, path)
			include = append(include, relative)
		}
	}
	slices.Sort(include)
	return root, slices.Compact(include)
}

func isWithin(path, dir string) bool {
	relative, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(relative)
}
