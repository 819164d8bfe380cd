package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"fission.local/fission/internal/atomicfile"
	"fission.local/fission/pkg/local/internal/install"
)

// stateVersion is the format that is written. Format 2 has the same fields.
const stateVersion = 1

// state is what a home remembers of its cluster.
type state struct {
	Version  int `json:"version"`
	Protocol int `json:"protocol,omitempty"`
	UpOptions
}

func (h Home) stateFile() string { return filepath.Join(h.Dir, "state.json") }

// readState returns the options of the last up. Their Driver is "" if the home has no cluster.
func (h Home) readState() (UpOptions, error) {
	var remembered state
	err := readJSON(h.stateFile(), &remembered)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		// Functions that outlived the state file must not be taken for the remains of a failed start.
		if _, err := os.Stat(newEmbedded(h, UpOptions{}).dataDir()); err == nil {
			return UpOptions{Driver: Embedded}, nil
		}
		if record, _ := newKind(h, UpOptions{}).read(); record.Created {
			router := record.mapping(install.RouterNodePort)
			return UpOptions{Driver: Kind, Listen: router.Host, Port: &router.Port}, nil
		}
		return UpOptions{}, nil
	case err != nil:
		return UpOptions{}, fmt.Errorf("%w\n"+
			"Remove that file, then run \"fission up\" with the --driver that you used before", err)
	case remembered.Version != stateVersion && remembered.Version != 2:
		return UpOptions{}, fmt.Errorf("%s has format version %d, and this program reads version %d\n"+
			"Use the release of fission that wrote it, or another FISSION_HOME",
			h.stateFile(), remembered.Version, stateVersion)
	}
	remembered.protocol = remembered.Protocol
	return remembered.UpOptions, nil
}

func (h Home) writeState(options UpOptions) error {
	return writeJSON(h.stateFile(), state{stateVersion, options.protocol, options})
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%s is damaged: %w", path, err)
	}
	return nil
}

// writeJSON replaces a file in one step with one that only the user can read.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, append(text, '\n'))
}
