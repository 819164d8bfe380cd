package code

import (
	"archive/zip"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	"fission.local/fission/internal/download"
	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/script"
	"fission.local/fission/pkg/server/api"
)

// Language infers the built-in runtime of an input from its files' names.
func Language(input Input) (api.Builtin, error) {
	found, err := Languages(input)
	if err != nil {
		return "", err
	}
	const advice = "Name an environment with --env: one of yours, or node, python, go, java, rust, ruby, php or binary"
	switch len(found) {
	case 0:
		return "", fmt.Errorf("cannot tell the language of %s\n%s", input.shown(), advice)
	case 1:
		return found[0], nil
	default:
		return "", fmt.Errorf("%s has both %s and %s code\n%s", input.shown(), found[0], found[1], advice)
	}
}

// Languages lists the built-in runtimes that an input is equally likely to be for.
func Languages(input Input) ([]api.Builtin, error) {
	names, err := fileNames(input)
	return runtimes.Recognize(names...), err
}

// Choose tells the language of a project, by what its files hold too.
func Choose(project Input) (runtimes.Choice, error) {
	files, err := project.files()
	if err != nil {
		return runtimes.Choice{}, err
	}
	paths := files.Paths()
	for i, file := range paths {
		paths[i] = strings.TrimPrefix(file, project.Dir+"/")
	}
	choice := runtimes.Choose(project.Dir, paths)
	if _, single := files.Single(); single && len(choice.Languages) == 0 {
		choice.Languages, err = Languages(project)
	}
	return choice, err
}

func (i Input) shown() string {
	if address, remote := i.URL(); remote {
		return download.Shown(address)
	}
	return strings.Join(i.Include, ", ")
}

func fileNames(input Input) ([]string, error) {
	if _, remote := input.URL(); remote {
		return []string{input.shown()}, nil
	}
	files, err := input.files()
	if err != nil {
		return nil, err
	}
	single, ok := files.Single()
	if !ok {
		return files.Paths(), nil
	}
	file, err := os.Open(single)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if !pack.IsZip(file) {
		return []string{single + impliedExtension(single, file)}, nil
	}
	size, _ := file.Seek(0, io.SeekEnd)
	archive, err := zip.NewReader(file, size)
	if err != nil {
		return nil, fmt.Errorf("%s is truncated or damaged: %w", single, err)
	}
	var names []string
	for _, entry := range archive.File {
		names = append(names, strings.ReplaceAll(entry.Name, `\`, "/"))
	}
	return names, nil
}

// CheckLanguage refuses a file whose name says that a built-in runtime cannot run it. The binary runtime runs anything.
func CheckLanguage(file string, environment *api.Environment) error {
	found, runtime := runtimes.Recognize(file), runtimes.Get(environment.Spec.Runtime.Builtin)
	if len(found) > 0 && runtime.Name != "" && !runtime.RunsAnything && found[0] != runtime.Name {
		return fmt.Errorf("%s is not code for environment %q, which runs %s\nAdd: --env %s",
			path.Base(file), environment.Name, runtime.Name, found[0])
	}
	return nil
}

// impliedExtension treats a program without one, be it a script or compiled for Linux or macOS, as a shell script.
func impliedExtension(name string, file io.ReaderAt) string {
	var start [4]byte
	_, _ = file.ReadAt(start[:], 0)
	if len(runtimes.Recognize(name)) == 0 && (string(start[:2]) == "#!" || script.Compiled(start[:])) {
		return ".sh"
	}
	return ""
}

// IsSource reports whether code that is given as ready to run must be built all the same, as Go must. File is ""
// unless the code is one file.
func IsSource(file string, environment *api.Environment) bool {
	found, runtime := runtimes.Recognize(file), runtimes.Get(environment.Spec.Runtime.Builtin)
	if len(found) == 0 {
		return runtime.Compiled
	}
	language := runtimes.Get(found[0])
	return runtime.Compiled || language.Compiled || language == runtime && runtime.NeedsBuild(file)
}
