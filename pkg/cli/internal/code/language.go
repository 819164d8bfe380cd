package code

import (
	"archive/zip"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"fission.local/fission/internal/download"
	"fission.local/fission/internal/pack"
	"fission.local/fission/pkg/server/api"
)

// Language infers the built-in runtime of an input from its files' names.
func Language(input Input) (api.Builtin, error) {
	names, err := fileNames(input)
	if err != nil {
		return "", err
	}
	const advice = "Name an environment with --env: one of yours, or node, python, go or binary"
	switch found := languages(names); len(found) {
	case 0:
		return "", fmt.Errorf("cannot tell the language of %s\n%s", input.shown(), advice)
	case 1:
		return found[0], nil
	default:
		return "", fmt.Errorf("%s has both %s and %s code\n%s", input.shown(), found[0], found[1], advice)
	}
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
	language, _ := evidence(file)
	if runtime := environment.Spec.Runtime.Builtin; language != "" && runtime != "" && runtime != api.Binary && language != runtime {
		return fmt.Errorf("%s is not code for environment %q, which runs %s\nAdd: --env %s", path.Base(file), environment.Name, runtime, language)
	}
	return nil
}

// impliedExtension treats a program without one, be it a script or compiled for Linux or macOS, as a shell script.
func impliedExtension(name string, file io.ReaderAt) string {
	var start [4]byte
	_, _ = file.ReadAt(start[:], 0)
	magic := string(start[:])
	if language, _ := evidence(name); language == "" && (magic[:2] == "#!" || magic == "\x7fELF" || magic == "\xcf\xfa\xed\xfe") {
		return ".sh"
	}
	return ""
}

// evidence is what a file's name says, and how loudly: any project may hold a shell script, and
// the odd file of another language.
func evidence(name string) (language api.Builtin, weight int) {
	name = strings.ToLower(path.Base(name))
	switch name {
	case "package.json":
		return api.Node, 3
	case "requirements.txt":
		return api.Python, 3
	case "go.mod":
		return api.Go, 3
	}
	switch path.Ext(name) {
	case ".js", ".mjs", ".cjs":
		return api.Node, 2
	case ".py":
		return api.Python, 2
	case ".go":
		return api.Go, 2
	case ".sh":
		return api.Binary, 1
	}
	return "", 0
}

// languages are those with the best evidence among the files nearest the top, since dependencies
// and assets lie deeper. Shell scripts count only if there is nothing else.
func languages(names []string) []api.Builtin {
	var best []int
	found := map[api.Builtin]bool{}
	for _, name := range names {
		language, weight := evidence(name)
		if language == "" {
			continue
		}
		rank := []int{min(weight, 2), -strings.Count(name, "/"), weight}
		if order := slices.Compare(rank, best); order > 0 {
			best, found = rank, map[api.Builtin]bool{language: true}
		} else if order == 0 {
			found[language] = true
		}
	}
	return slices.Sorted(maps.Keys(found))
}
