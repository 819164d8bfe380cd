package descriptor

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/buildvars"
)

// Tools is the folder of the programs that are fetched for all apps.
type Tools struct {
	Dir string
	// Change runs work that writes there. The rest of a build may be unable to, so that no app's link can lead it there.
	Change func(work func() error) error
}

// ToolsIn returns a folder that any part of a build may write.
func ToolsIn(dir string) Tools { return Tools{dir, directly} }

func directly(work func() error) error { return work() }

// Tool returns the folder of a program that builds need, such as a package manager. The first time, a command line
// installs it into an empty folder, which is then moved. Name is for the user, and all builds with the same line share
// the result.
//
// The line runs without the environment's variables, since those may name a registry that holds only a company's own
// packages. Only if that fails, as it does without the internet, are they used, for a copy that no other environment
// gets.
func (b *Build) Tool(ctx context.Context, name, line string) (dir string, err error) {
	type source struct {
		dir       string
		variables []string
		change    func(work func() error) error
	}
	sources := []source{{filepath.Join(b.Tools.Dir, digestOf(line)), b.MachineVariables, b.Tools.Change}}
	if own := b.EnvironmentVariables; len(own) > 0 {
		mirrored := filepath.Join(b.Cache, "mirrored-tools", digestOf(append([]string{line}, own...)...))
		sources = append(sources, source{mirrored, slices.Concat(b.MachineVariables, own), directly})
	}
	for _, from := range sources {
		if IsFolder(from.dir) {
			return from.dir, nil
		}
	}
	fmt.Fprintf(b.Log, "Getting %s.\n", name)
	var output string
	for _, from := range sources {
		err = from.change(func() (err error) {
			output, err = b.installTool(ctx, from.dir, line, from.variables)
			return err
		})
		if err == nil {
			return from.dir, nil
		}
	}
	fmt.Fprint(b.Log, output)
	return "", fmt.Errorf("getting %s: %w", name, err)
}

func digestOf(parts ...string) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (b *Build) installTool(ctx context.Context, dir, line string, variables []string) (string, error) {
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return "", err
	}
	partial, err := os.MkdirTemp(filepath.Dir(dir), "partial-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(partial)
	defer b.Use(variables)()
	var output strings.Builder
	if err := b.Run(ctx, partial, line, &output); err != nil {
		return output.String(), err
	}
	// Another build may have been quicker.
	if err := os.Rename(partial, dir); err != nil && !IsFolder(dir) {
		return "", err
	}
	return "", nil
}

// Use replaces the Variables until restore is called.
func (b *Build) Use(variables []string) (restore func()) {
	before := b.Variables
	b.Variables = variables
	return func() { b.Variables = before }
}

// Variable returns the value that the build's commands get, under a name in any letter case.
func (b *Build) Variable(name string) string {
	for _, variable := range slices.Backward(b.Variables) {
		if each, value, _ := strings.Cut(variable, "="); strings.EqualFold(each, name) {
			return value
		}
	}
	return ""
}

// InstallVariables are those that may decide what is installed, for the key of a cache: the machine's that start with
// one of these prefixes, and all others but those for browsers. With the logins among them, nobody gets from the cache
// what the registry would refuse them.
func (b *Build) InstallVariables(prefixes ...string) []string {
	machine := slices.DeleteFunc(slices.Clone(b.MachineVariables), func(variable string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool {
			return strings.HasPrefix(strings.ToUpper(variable), prefix)
		})
	})
	slices.Sort(machine)
	app := slices.DeleteFunc(slices.Clone(b.AppVariables), buildvars.IsPublic)
	return slices.Concat(machine, b.EnvironmentVariables, app)
}
