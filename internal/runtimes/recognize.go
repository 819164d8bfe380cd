package runtimes

import (
	"maps"
	"path"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
)

// Recognize returns the runtimes that files of these paths most likely belong to. Files nearer the top count for
// more, since dependencies and assets lie deeper, and at one depth a manifest counts for more than a source file.
// The files of a runtime that runs anything count only if there is nothing else.
func Recognize(paths ...string) []api.Builtin {
	var best []int
	found := map[api.Builtin]bool{}
	for _, file := range paths {
		name := strings.ToLower(path.Base(file))
		for _, runtime := range All() {
			manifest := slices.Contains(runtime.Manifests, name)
			if !manifest && !slices.Contains(runtime.Suffixes, path.Ext(name)) {
				continue
			}
			rank := []int{score(!runtime.RunsAnything), -strings.Count(file, "/"), score(manifest)}
			if order := slices.Compare(rank, best); order > 0 {
				best, found = rank, map[api.Builtin]bool{runtime.Name: true}
			} else if order == 0 {
				found[runtime.Name] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(found))
}

func score(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
