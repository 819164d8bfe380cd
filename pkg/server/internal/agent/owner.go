package agent

import (
	"path/filepath"

	"k8s.io/apimachinery/pkg/types"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/pkg/server/api"
)

// ownerKey tells a function from all others, a deleted one of its name included. A function that is loaded
// before it is stored has no uid.
type ownerKey struct {
	namespace, name string
	uid             types.UID
}

// libraries owns what is installed for environments.
var libraries = ownerKey{}

func ownerOf(fn *api.Function) ownerKey { return ownerKey{fn.Namespace, fn.Name, fn.UID} }

// owner is a function with a tree for each of its archives.
type owner struct {
	// dir holds the trees, so what a function writes just above its code is its own too.
	dir string
	// temporary is "" on a host with one function, which has the system's folder to itself.
	temporary string
	readOnly  bool
	// dependencies links the files that its versions have in common.
	dependencies *pack.Shared

	// The cache's mutex guards these.
	key   ownerKey
	trees int
}

// ownerFor needs the mutex held. A new function takes over what was loaded before it was stored,
// so a first deploy unpacks only once.
func (c *codeCache) ownerFor(key ownerKey) *owner {
	if known := c.owners[key]; known != nil {
		return known
	}
	proposed := ownerKey{namespace: key.namespace, name: key.name}
	found := c.owners[proposed]
	delete(c.owners, proposed)
	if found == nil {
		found = &owner{dir: c.newFolderIn(c.dir), readOnly: key == libraries, dependencies: &pack.Shared{}}
		if c.temporary != "" {
			found.temporary = filepath.Join(c.temporary, filepath.Base(found.dir))
		}
		for _, runtime := range runtimes.All() {
			found.dependencies.Folders = append(found.dependencies.Folders, runtime.Dependencies)
		}
	}
	found.key, c.owners[key] = key, found
	return found
}
