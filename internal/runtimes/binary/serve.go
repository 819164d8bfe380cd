package binary

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
)

// Role is this program's role as the runtime's process.
const Role = "binary-runtime"

// Main serves the function that the agent names, until ctx ends.
func Main(ctx context.Context) error {
	failed := make(chan error, 1)
	go func() { failed <- gohost.Serve(load) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func load(call gohost.Load) (http.Handler, error) {
	path, err := findProgram(call)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(path)
	script.PrepareFolder(dir)
	argv, err := script.Prepare(path)
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, fmt.Errorf("%s begins with #!%s, which is not installed where the function runs",
			filepath.Base(path), argv[0])
	}
	// As in Fission, a function finds the other programs of its package by name.
	searched := strings.Join(slices.Concat([]string{os.Getenv("PATH"), dir}, call.Folders), ":")
	variables := append(os.Environ(), "PATH="+searched)
	return &program{name: filepath.Base(path), argv: argv, variables: variables, load: call}, nil
}

func findProgram(call gohost.Load) (string, error) {
	if len(call.Folders) == 0 {
		return call.Path, nil
	}
	files := filesOf(call.Folders[0])
	wanted := []string{call.Entrypoint, call.Entrypoint + ".sh"}
	if call.Entrypoint == "" {
		wanted = append(usualNames(), onlyProgram(files)...)
	}
	for _, folder := range call.Folders {
		for _, name := range wanted {
			if path := filepath.Join(folder, name); filepath.IsLocal(name) && isFile(path) {
				return path, nil
			}
		}
	}
	const shown = 30
	found := strings.Join(files[:min(len(files), shown)], ", ")
	if call.Entrypoint == "" {
		return "", fmt.Errorf("name the file to run with --entrypoint; the package holds: %s", found)
	}
	return "", fmt.Errorf("the entrypoint %q is not a file in the package, which holds: %s", call.Entrypoint, found)
}

// onlyProgram returns the only file, or else the only shell script, or nothing.
func onlyProgram(files []string) []string {
	if len(files) > 1 {
		files = slices.DeleteFunc(slices.Clone(files), func(name string) bool {
			return !strings.EqualFold(filepath.Ext(name), ".sh") || strings.EqualFold(name, buildScript)
		})
	}
	if len(files) != 1 {
		return nil
	}
	return files
}

// filesOf lists the files in and below a folder, by their paths from it.
func filesOf(folder string) (files []string) {
	_ = filepath.WalkDir(folder, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, strings.TrimPrefix(path, folder+"/"))
		}
		return nil
	})
	return files
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func usualNames() []string { return []string{"main.sh", "run.sh", "main"} }

func hasFunction(dir string) bool {
	return slices.ContainsFunc(usualNames(), func(name string) bool {
		return descriptor.HasContent(filepath.Join(dir, name))
	})
}
