package golang

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/pkg/server/api"
)

// staticVariable is set in builder pods, whose C library is later than that of the image which runs the program.
const staticVariable = "FISSION_LINK_STATIC=1"

// chooseCgo turns cgo on for a program that has C code in a package outside the standard library, unless the user
// has chosen. It returns the linker's flags.
func (c *compiler) chooseCgo(ctx context.Context, dir string) (string, error) {
	c.variables[0] = "CGO_ENABLED=0"
	chosen := func(variable string) bool { return strings.HasPrefix(variable, "CGO_ENABLED=") }
	if slices.ContainsFunc(c.Variables, chosen) || !c.mayHaveC() {
		return "", nil
	}
	const marker = "cgo:"
	var listed strings.Builder
	// The compiler reports whatever is wrong.
	_ = c.Run(ctx, dir, "go list"+c.flags+" -deps -e -f '{{if and .CgoFiles (not .Standard)}}"+marker+
		"{{.ImportPath}}{{end}}'", &listed, "CGO_ENABLED=1", c.variables[1])
	notices, rest, found := strings.Cut(listed.String(), marker)
	fmt.Fprint(c.Log, notices)
	if !found {
		return "", nil
	}
	name, _, _ := strings.Cut(rest, "\n")
	if c.Run(ctx, dir, `command -v $(go env CC)`, io.Discard) != nil {
		lack := name + " has C code, and the builder has no C compiler"
		if slices.Contains(frameworks.Find(api.Go, c.module).BuildVariables, "CGO_ENABLED=1") {
			return "", fmt.Errorf("%s; install gcc or clang", lack)
		}
		fmt.Fprintf(c.Log, "Warning: %s, so it is built without that.\n", lack)
		return "", nil
	}
	fmt.Fprintf(c.Log, "Using cgo, for %s.\n", name)
	c.variables[0] = "CGO_ENABLED=1"
	if slices.Contains(c.Variables, staticVariable) {
		return " -extldflags=-static", nil
	}
	return "", nil
}

// mayHaveC spares a function without dependencies the time that listing them takes.
func (c *compiler) mayHaveC() (found bool) {
	pattern := regexp.MustCompile(`(?m)^require\b|^(?:import)?\s*"C"\s*$`)
	_ = filepath.WalkDir(c.Root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Name() == "go.mod" || strings.HasSuffix(path, ".go")) {
			text, _ := os.ReadFile(path)
			found = pattern.Match(text)
		}
		if found {
			return fs.SkipAll
		}
		return nil
	})
	return found
}
