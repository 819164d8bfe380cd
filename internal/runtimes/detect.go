package runtimes

import (
	"errors"
	"strings"

	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/internal/runtimes/frameworks"
	"fission.local/fission/internal/runtimes/procfile"
	"fission.local/fission/pkg/server/api"
)

// Detect finds how the project in a folder is packed and started. A Procfile's web line overrules the runtime's guess.
func Detect(name api.Builtin, dir string) (project descriptor.Project, err error) {
	runtime := Get(name)
	file, err := procfile.Read(dir)
	if err != nil {
		return project, err
	}
	if runtime.Detect != nil {
		project, err = runtime.Detect(dir)
	}
	command := file.Web
	if command == "" {
		return project, err
	}
	production := frameworks.ForProduction(command)
	if production == "" {
		note := frameworks.Skipped("The Procfile's web line", command)
		project.Notes = append(project.Notes, note)
		if err == nil && runtime.Detect == nil {
			err = errors.New(note + "\nGive a server's command there, or with --command")
		}
		return project, err
	}
	// Heroku's launchers for PHP exist only there, and do what the runtime does.
	if name == api.PHP && strings.Contains(command, "heroku-php-") {
		return project, err
	}
	// The runtime may have failed only to find an entrypoint. Its build reports any other problem.
	project.Start, project.Candidates, project.Site = descriptor.Start{Kind: api.App, Command: production}, nil, nil
	return project, nil
}
