package node

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"sync"

	"fission.local/fission/internal/runtimes/descriptor"
)

// program is the node on a build's PATH.
type program struct {
	path, version string
	file          fs.FileInfo
}

// programs holds each that was found, by a digest of the build's cache and variables. Asking takes longer than a
// cached build does.
var programs sync.Map

func (p program) isCurrent() bool {
	now, _ := os.Stat(p.path)
	return os.SameFile(p.file, now) && now.ModTime().Equal(p.file.ModTime())
}

// installedVersion returns that of the Node which a build runs, as in "v22.1.0".
func installedVersion(ctx context.Context, b *descriptor.Build) (string, error) {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q", b.Cache, b.Variables))
	if known, ok := programs.Load(key); ok && !b.Fresh && known.(program).isCurrent() {
		return known.(program).version, nil
	}
	// In the project's folder, a version manager might choose another Node than the one that runs functions.
	output, err := b.Output(ctx, b.Cache, "node --version && command -v node")
	if err != nil {
		return "", err
	}
	found := program{
		version: regexp.MustCompile(`v\d+\.\d+\.\d+`).FindString(output),
		path:    regexp.MustCompile(`(?m)^/.*node$`).FindString(output),
	}
	found.file, _ = os.Stat(found.path) // Without it, the next build asks again.
	programs.Store(key, found)
	return found.version, nil
}
