package agent

import (
	"os"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/runtimes/descriptor"
)

const (
	temporaryVariable = "TMPDIR"
	temporaryPrefix   = "fission-"
)

// openTemporary makes the folder that holds each function's temporary one. It is in the system's, since programs put
// sockets there, whose paths must be short. A link in dir lets the next host find it.
func openTemporary(dir string) (string, error) {
	removeTemporary(dir)
	folder, err := filepath.Abs(filepath.Join(os.TempDir(), temporaryPrefix+rand.String(8)))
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

// giveTemporary points a function at its own temporary folder, unless it or its environment names another.
func (a *Agent) giveTemporary(request *descriptor.Load, folder string) error {
	_, stated := request.Variables[temporaryVariable]
	if stated || folder == "" || a.currentVariables()[temporaryVariable] != os.Getenv(temporaryVariable) {
		return nil
	}
	request.Variables[temporaryVariable] = folder
	return os.MkdirAll(folder, 0o700)
}
