package agent

import (
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/api"
)

const temporaryPrefix = "fission-"

// openTemporary makes the folder that holds each function's temporary one. It is in the system's, since programs put
// sockets there, whose paths must be short. A link in dir lets the next host find it.
func openTemporary(dir, system string) (string, error) {
	removeTemporary(dir)
	folder, err := filepath.Abs(filepath.Join(system, temporaryPrefix+rand.String(8)))
	if err == nil {
		err = os.Mkdir(folder, 0o700)
	}
	if err != nil {
		return "", err
	}
	return folder, os.Symlink(folder, temporaryLink(dir))
}

func temporaryLink(dir string) string { return filepath.Join(dir, "temporary") }

func removeTemporary(dir string) {
	folder, err := os.Readlink(temporaryLink(dir))
	if err == nil && strings.HasPrefix(filepath.Base(folder), temporaryPrefix) {
		_ = removeAll(folder)
	}
	_ = os.Remove(temporaryLink(dir))
}

// newTemporary returns a path for folders.temporary. It is "" on a host with one function, which has the system's
// folder to itself.
func (c *codeCache) newTemporary() string {
	if c.temporary == "" {
		return ""
	}
	return c.newFolderIn(c.temporary)
}

// giveTemporary points a function at its own temporary folder, unless it or its environment names another. That is
// also the home of a confined function, which cannot use the user's.
func (a *Agent) giveTemporary(request *descriptor.Load, holder string) error {
	if holder == "" {
		return nil
	}
	const name = "tmp"
	folder, variables, links := filepath.Join(holder, name), []string{"TMPDIR"}, confine.Links{}
	if policy := a.host.config.Confinement; policy != nil {
		variables = append(variables, "HOME")
		if !a.runtime.Compiled || request.Command != "" {
			links = policy.Toolchains()
		}
	}
	for _, variable := range variables {
		if _, stated := request.Variables[variable]; !stated && a.currentVariables()[variable] == os.Getenv(variable) {
			request.Variables[variable] = folder
		}
	}
	if a.runtime.Name == api.Java {
		const options = "JAVA_TOOL_OPTIONS"
		stated := a.currentVariables()[options] + " " + request.Variables[options]
		request.Variables[options] = confine.JavaOptions(stated, folder, folder)
	}
	if _, err := os.Lstat(folder); err == nil {
		return nil
	}
	if err := os.MkdirAll(holder, 0o700); err != nil {
		return err
	}
	return links.Furnish(holder, name)
}
