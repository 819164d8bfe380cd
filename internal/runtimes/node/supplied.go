package node

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"fission.local/fission/internal/runtimes/descriptor"
)

// suppliedVersions names the modules that Fission's images have, or had. The runtime reads the same file.
//
//go:embed supplied.json
var suppliedVersions []byte

func libraries() (all []descriptor.Library) {
	var versions map[string]string
	_ = json.Unmarshal(suppliedVersions, &versions) // A test loads these modules.
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		all = append(all, descriptor.Library{
			Name: name, Title: fmt.Sprintf("%q", name), Link: filepath.Join(modulesDir, name),
			Manifest: manifestFile, Content: fmt.Sprintf(`{"dependencies": {%q: %q}}`, name, versions[name]),
			Advice: "Let npm reach a registry (set npm_config_registry with --builder-env), " +
				"or put " + name + " in the node_modules of the function's package",
		})
	}
	return all
}
