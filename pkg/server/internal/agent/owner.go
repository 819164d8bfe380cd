package agent

import (
	"cmp"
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
	// dir holds the trees.
	dir      string
	readOnly bool
	// dependencies links the files that its versions have in common. Sealed trees link only each other's.
	dependencies, sealedDependencies *pack.Shared

	// The cache's mutex guards these.
	key   ownerKey
	trees int
}

func dependencyFolders() (names []string) {
	for _, runtime := range runtimes.All() {
		names = append(names, runtime.Dependencies)
	}
	return names
}

// namespaceFolder holds the code of a namespace's functions, and the links to the libraries that they were given.
func (c *codeCache) namespaceFolder(namespace string) string {
	return filepath.Join(c.dir, cmp.Or(namespace, "_libraries"))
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
		folders := dependencyFolders()
		found = &owner{
			dir: c.newFolderIn(c.namespaceFolder(key.namespace)), readOnly: key == libraries,
			dependencies: &pack.Shared{Folders: folders}, sealedDependencies: &pack.Shared{Folders: folders},
		}
	}
	found.key, c.owners[key] = key, found
	return found
}
