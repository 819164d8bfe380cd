package agent

import (
	"bytes"
	"path/filepath"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/internal/workload"
)

// StateTokenFile is the name of the token's file. No namespace has it, so it may lie among the secrets.
const StateTokenFile = ".fission-state-token"

// giveState writes a function's token to its process's private folder, and says where that is.
func giveState(load *workload.Load, request *descriptor.Load, private string) error {
	if load.State == nil {
		return nil
	}
	request.Variables[workload.StateURLVariable] = load.State.URL
	request.Variables[workload.StateTokenVariable] = filepath.Join(private, StateTokenFile)
	return PlaceStateToken(load, private)
}

// PlaceStateToken writes the token of a function with keyed state, for anyone who can enter the folder.
func PlaceStateToken(load *workload.Load, folder string) error {
	if load.State == nil {
		return nil
	}
	return pack.WriteFile(filepath.Join(folder, StateTokenFile), bytes.NewReader(load.State.File), 0o644)
}
