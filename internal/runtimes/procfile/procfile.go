// Package procfile reads the file in which a project names its processes, each on a line such as "web: node app.js".
package procfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"fission.local/fission/internal/textfile"
	"fission.local/fission/pkg/server/api"
)

// File has a Procfile's commands. It is the zero value for a folder without one.
type File struct {
	Web, Release string
	// Workers are all its other lines, by name.
	Workers map[string]string
}

// Read finds a folder's Procfile, in any letter case.
func Read(dir string) (File, error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !strings.EqualFold(entry.Name(), "Procfile") || entry.IsDir() {
			continue
		}
		text, err := textfile.Read(filepath.Join(dir, entry.Name()))
		if err != nil {
			return File{}, err
		}
		return parse(entry.Name(), string(text))
	}
	return File{}, err
}

// parse lets the last line of a name count, as Heroku does. It refuses a line that it would otherwise have to ignore.
func parse(path, text string) (file File, _ error) {
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		name, command, _ := strings.Cut(line, ":")
		name, command = strings.TrimSpace(name), strings.TrimSpace(command)
		switch {
		case line == "" || strings.HasPrefix(line, "#"):
		case command != "" && strings.EqualFold(name, api.WebProcess):
			file.Web = command
		case command != "" && strings.EqualFold(name, api.ReleaseProcess):
			file.Release = command
		case command == "" || !api.IsWorkerName(name):
			return File{}, fmt.Errorf("%s:%d: a line is a name, a colon and a command, as in \"worker: node jobs.js\"",
				path, i+1)
		case file.Workers == nil:
			file.Workers = map[string]string{name: command}
		default:
			file.Workers[name] = command
		}
	}
	return file, nil
}
