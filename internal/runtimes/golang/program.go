package golang

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/gohost"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
)

// The builder adds these to an executable's build ID: the first if its package has a main function, and the second
// too if that is what runs for a function that names neither a kind nor a handler.
const mainMark, appMark = "-main", "-app"

var errNotBuilt = errors.New("the Go runtime runs only what its builder made, and this package's deployment archive " +
	"is something else, such as source or a plugin; deploy the source with --src, " +
	"or build it again with `fission pkg rebuild`")

// program starts a handler in the executable's own server, and a main function as a command.
func program(load *descriptor.Load) ([]string, error) {
	path, handler, err := findExecutable(load)
	if err != nil {
		return nil, err
	}
	head, _ := script.Head(path)
	marked := func(marks string) bool { return bytes.Contains(head, []byte(gohost.BuildID+marks)) }
	switch kind := api.FunctionKind(load.Kind); {
	case !script.Compiled(head) || !marked(""):
		return nil, errNotBuilt
	case kind == api.PlainFunction || kind == "" && (handler != "" || !marked(mainMark+appMark)):
		load.Entrypoint = handler
		return []string{path}, nil
	case handler != "":
		return nil, fmt.Errorf("the entrypoint of a Go app is the folder of a program, such as cmd/server, and %q is none",
			handler)
	case !marked(mainMark):
		return nil, errors.New("the function is an app, but its package has no main function, or was built by an " +
			"earlier release (`fission pkg rebuild` builds it again)")
	}
	load.Command = "exec " + shellescape.Quote(path)
	load.Folders = []string{moduleFolder(load)}
	return apphost.Program()
}

// findExecutable also returns the entrypoint, unless that names the executable's folder.
func findExecutable(load *descriptor.Load) (path, handler string, err error) {
	if len(load.Folders) == 0 {
		return load.Path, load.Entrypoint, nil
	}
	dir := load.Folders[0]
	built := func(folder string) bool {
		path = filepath.Join(dir, folder, executable)
		return filepath.IsLocal(folder) && descriptor.HasContent(path)
	}
	if built(load.Entrypoint) {
		return path, "", nil
	}
	if built(".") {
		return path, load.Entrypoint, nil
	}
	var programs []string
	entries, _ := os.ReadDir(filepath.Join(dir, "cmd"))
	for _, entry := range entries {
		if folder := "cmd/" + entry.Name(); built(folder) {
			programs = append(programs, folder)
		}
	}
	switch len(programs) {
	case 0:
		return "", "", errNotBuilt
	case 1:
		return filepath.Join(dir, programs[0], executable), load.Entrypoint, nil
	}
	return "", "", fmt.Errorf("choose one of the package's programs with --entrypoint: %s", strings.Join(programs, ", "))
}

func moduleFolder(load *descriptor.Load) string {
	dir := apphost.Folder(load)
	return cmp.Or(findAbove(dir, load.Root, "go.mod"), dir)
}

func commandVariables(load *descriptor.Load) (path []string, _ map[string]string) {
	return []string{filepath.Join(moduleFolder(load), "bin")}, nil
}
