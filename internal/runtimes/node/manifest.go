package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/textfile"
)

const (
	manifestFile = "package.json"
	modulesDir   = "node_modules"
)

// manifest is a package.json, with the folder that it is in.
type manifest struct {
	dir    string
	exists bool

	Name, Type, Main, PackageManager string
	Scripts, Volta                   map[string]string
	Engines                          struct{ Node, PNPM, Yarn, Bun string }
	DevEngines                       struct{ PackageManager json.RawMessage }
	Workspaces                       json.RawMessage

	Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]string
}

// readManifest gives an empty manifest for a folder that has none.
func readManifest(dir string) (*manifest, error) {
	m, path := &manifest{dir: dir}, filepath.Join(dir, manifestFile)
	text, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err != nil {
		return m, err
	}
	m.exists = true
	// npm accepts a field of the wrong type, so only broken syntax is an error.
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, m)); ok {
		line := 1 + strings.Count(string(text[:max(syntax.Offset-1, 0)]), "\n")
		return m, fmt.Errorf("%s:%d is not valid JSON: %w", path, line, syntax)
	}
	return m, nil
}

// dependencies maps the name of each package that may be installed to its version or location.
func (m *manifest) dependencies() map[string]string {
	all := map[string]string{}
	for _, some := range []map[string]string{m.PeerDependencies, m.DevDependencies, m.OptionalDependencies} {
		maps.Copy(all, some)
	}
	maps.Copy(all, m.Dependencies)
	return all
}

// installScripts are the package's own scripts that an installation runs, in order.
func (m *manifest) installScripts() (names []string) {
	for _, name := range []string{"preinstall", "install", "postinstall", "prepublish", "prepare"} {
		if m.Scripts[name] != "" {
			names = append(names, name)
		}
	}
	return names
}

func (m *manifest) has(name string) bool { return exists(filepath.Join(m.dir, name)) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// readText gives "" for a file that cannot be read. The tool that needs the file reports why.
func readText(dir, name string) string {
	text, _ := textfile.Read(filepath.Join(dir, name))
	return string(text)
}

// relative is filepath.Rel for two absolute paths, which cannot fail.
func relative(base, path string) string {
	name, _ := filepath.Rel(base, path)
	return name
}

func contains(dir, path string) bool { return filepath.IsLocal(relative(dir, path)) }
