package server

import (
	"encoding/json"
	"fmt"
	"maps"

	"fission.local/fission/pkg/server/internal/apiserver"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/team/history"
	"fission.local/fission/pkg/server/internal/team/users"
)

// openTeam reads the users and the history, and returns what the API needs of them.
func openTeam(parts controllerParts) (apiserver.Team, apiserver.Routes, error) {
	directory, err := users.Open(parts.files)
	if err != nil {
		return apiserver.Team{}, nil, err
	}
	changes, err := history.Open(parts.files)
	if err != nil {
		return apiserver.Team{}, nil, err
	}
	routes := directory.Routes()
	maps.Copy(routes, changes.Routes())
	unconfined := parts.info.Backend == "embedded" && !parts.info.Confinement.Confined()
	return apiserver.Team{Find: directory.Find, Record: changes.Add, Unconfined: unconfined}, routes, nil
}

// copyTeam moves the users and the history to other storage. It can be repeated.
func copyTeam(from, to statefile.Folder) error {
	for _, name := range []string{users.FileName, history.EarlierFile, history.RecentFile} {
		var content json.RawMessage
		if err := (statefile.File{Folder: from, Name: name}).Read(&content); err != nil {
			return err
		}
		if err := (statefile.File{Folder: to, Name: name}).Write(content); err != nil {
			return fmt.Errorf("copying %s: %w", name, err)
		}
	}
	return nil
}
