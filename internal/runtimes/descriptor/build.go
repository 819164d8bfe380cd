package descriptor

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/buildvars"
	"fission.local/fission/internal/pack"
)

// Build is one run of a runtime's builder. It may change the source as it likes.
type Build struct {
	// Root is the unpacked source archive, or a folder with the source in it if that is a SingleFile.
	Root       string
	SingleFile bool
	// Dir is the app's folder: Root, its only top folder, or the package's directory if it HasDirectory.
	Dir          string
	HasDirectory bool
	// Deploy is a free path outside Root. Commands know it as $DEPLOY_PKG.
	Deploy string
	// Cache is a folder that outlasts the build. Other builds use it at the same time, and it may be lost.
	Cache string
	Tools Tools
	// Fresh is set if the user asked for a rebuild, so dependencies must not come from Cache.
	Fresh bool
	// Imported is set for a source that a restore has brought from Fission, whose builders did less than ours.
	Imported bool
	// DebugSource, if set, asks for a result that a debugger can follow. It is the folder of which Root is a copy.
	DebugSource string
	// Variables is the environment of the build's commands. At first it is the machine's, then the environment's, then
	// the app's.
	Variables, MachineVariables, EnvironmentVariables, AppVariables []string
	// Secrets are in some of the app's.
	Secrets buildvars.Secrets
	// Site is set if the result is only served as files, and so needs no dependencies.
	Site bool
	Log  io.Writer
	// Run runs a shell command line in a folder. Variables win over the defaults, which are NAME=VALUE.
	Run func(ctx context.Context, dir, line string, output io.Writer, defaults ...string) error
}

// Result is what a build deploys.
type Result struct {
	// Path is a folder or a file. A folder takes the place of Root, so the package's directory must be in it.
	Path string
	// Layer, if set, is a zip from pack.Layers whose files are added to a folder's.
	Layer string
}

// Shell runs a command line, and shows it and its output in the log.
func (b *Build) Shell(ctx context.Context, dir, line string, defaults ...string) error {
	fmt.Fprintf(b.Log, "$ %s\n", line)
	return b.Run(ctx, dir, line, b.Log, defaults...)
}

// Output returns both output streams of a command line. They reach the log only if it fails.
func (b *Build) Output(ctx context.Context, dir, line string, defaults ...string) (string, error) {
	var output bytes.Buffer
	err := b.Run(ctx, dir, line, &output, defaults...)
	if err != nil {
		_, _ = b.Log.Write(output.Bytes())
	}
	return output.String(), err
}

// HideSecrets takes the Secrets out of a file or a folder that is about to be kept.
func (b *Build) HideSecrets(path string) error {
	changed, err := b.Secrets.HideIn(path)
	for _, name := range changed {
		fmt.Fprintf(b.Log, "Warning: the build wrote a secret into %s, where it is now overwritten.\n", name)
	}
	return err
}

// KeepLayer caches the folders of a name, in which dependencies were installed, and returns their Result.Layer.
func (b *Build) KeepLayer(key, folder string) (string, error) {
	if err := b.HideSecrets(b.Root); err != nil {
		return "", err
	}
	return b.layers().Put(key, b.Root, folder)
}

// Layer returns what KeepLayer has cached, if that may be used.
func (b *Build) Layer(key string) (layer string, ok bool) {
	layer, ok = b.layers().Get(key)
	return layer, ok && !b.Fresh
}

func (b *Build) layers() pack.Layers { return pack.Layers(filepath.Join(b.Cache, "layers")) }

// Has reports whether dir has a file of that name. It renames one in another letter case, which works on the
// machine that it came from.
func (b *Build) Has(dir, name string) bool {
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err == nil {
		return true
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), name) {
			return os.Rename(filepath.Join(dir, entry.Name()), path) == nil
		}
	}
	return false
}

// IsFolder follows links.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// HasContent reports whether a path is a file or a folder that is not empty.
func HasContent(path string) bool {
	info, err := os.Stat(path)
	entries, _ := os.ReadDir(path)
	return err == nil && (len(entries) > 0 || !info.IsDir() && info.Size() > 0)
}

// AppFolder returns the folder of an unpacked archive in which its app is: the package's directory if it names one,
// and otherwise the archive's only top folder or its root.
func AppFolder(root, directory string) (string, error) {
	if directory == "" {
		return pack.TopFolder(root), nil
	}
	for _, top := range []string{root, pack.TopFolder(root)} {
		if dir := filepath.Join(top, directory); filepath.IsLocal(directory) && IsFolder(dir) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("the package's directory %q is not a folder in its archive", directory)
}
