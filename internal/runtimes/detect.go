package runtimes

import (
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

// Detect finds how the project in a folder is packed and started. A Procfile's web line overrules the runtime's guess.
func Detect(name api.Builtin, dir string) (project descriptor.Project, err error) {
	runtime := Get(name)
	command, err := webCommand(dir)
	if err != nil {
		return project, err
	}
	if runtime.Detect != nil {
		project, err = runtime.Detect(dir)
	}
	// A compiler, as in "go run", is not there once the function runs.
	if command == "" || runtime.Compiled && strings.Fields(command)[0] == runtime.VersionCommand[0] {
		return project, err
	}
	// The runtime may have failed only to find an entrypoint. Its build reports any other problem.
	project.Start, project.Candidates = descriptor.Start{Kind: api.App, Command: command}, nil
	return project, nil
}

// webCommand returns "" unless the folder has a Procfile with a web line.
func webCommand(dir string) (command string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.EqualFold(entry.Name(), "Procfile") || entry.IsDir() {
			continue
		}
		text, err := textfile.Read(filepath.Join(dir, entry.Name()))
		if err != nil {
			return "", err
		}
		for line := range strings.Lines(string(text)) {
			if process, rest, _ := strings.Cut(line, ":"); strings.TrimSpace(process) == "web" {
				command = strings.TrimSpace(rest)
			}
		}
	}
	return command, err
}
