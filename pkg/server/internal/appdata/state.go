package appdata

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"

	"fission.local/fission/internal/atomicfile"
)

// reserveBytes is room for a few states, and for the folders that a release makes.
const reserveBytes = 1 << 20

// state is what App holds.
type state struct {
	// Release is the ID of the one in App, or "" for none.
	Release string `json:"release,omitempty"`
	// File and Top are as in Hold.
	File string `json:"file,omitempty"`
	Top  string `json:"top,omitempty"`
	// Taken has the paths that no release may touch again, as the app has been seen to change, make or delete them.
	Taken map[string]bool `json:"taken,omitempty"`
	// Moving is set while App goes over to Release from the release From. No process runs until that is finished.
	Moving bool   `json:"moving,omitempty"`
	From   string `json:"from,omitempty"`
}

func (f Folder) readState() (s state, err error) {
	err = ignoreMissing(readJSON(f.file("state.json"), &s))
	if s.Taken == nil {
		s.Taken = map[string]bool{}
	}
	return s, err
}

func (f Folder) writeState(s state) error {
	return f.usingReserve(func() error { return writeJSON(f.file("state.json"), s) })
}

func readJSON(path string, value any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

func writeJSON(path string, value any) error {
	return atomicfile.Write(path, func(file *os.File) error { return json.NewEncoder(file).Encode(value) })
}

// usingReserve gives up the reserve if work finds the disk full, and then tries once more.
func (f Folder) usingReserve(work func() error) error {
	err := work()
	if isFull(err) && os.Remove(f.file("reserve")) == nil {
		return work()
	}
	return err
}

func isFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

func (f Folder) keepReserve() error {
	if exists(f.file("reserve")) {
		return nil
	}
	return atomicfile.WriteBytes(f.file("reserve"), make([]byte, reserveBytes))
}
