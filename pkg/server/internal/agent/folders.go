package agent

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/confine"
)

// folders are all that a process has of its own. Those that it lacks are "".
//
// Landlock's rules are fixed as a process starts, and they hold on to a folder itself, whatever its name. So a spare
// is confined to empty folders, which later take the places of its function's.
type folders struct {
	// private has the secrets, and temporary holds the folder that is TMPDIR and HOME.
	private, temporary string
	// The code is in one of these. If that is readOnly, its caches are in writable.
	readOnly, writable string
	// further are writable too. No spare can stand in for them.
	further []string
	// sockets is set for a template that forks. It has those of its instances, each of which may call itself.
	sockets string
	// code is the tree whose users share all but private, if the code is in one.
	code *tree
}

func (f folders) movable() []string { return []string{f.private, f.temporary, f.readOnly, f.writable} }

// rules are for a process that listens at this address, which it may call itself.
func (h *Host) rules(own folders, address string) confine.Rules {
	return confine.Rules{
		Read:    slices.Concat(h.runtimeFiles, []string{own.private, own.readOnly}),
		Write:   slices.Concat(own.further, []string{own.temporary, own.writable, address}),
		Connect: []string{own.sockets},
	}
}

// newSpareFolders makes none if processes are not confined.
func (h *Host) newSpareFolders() (spare folders, remove func(), err error) {
	if h.config.Confinement == nil {
		return spare, func() {}, nil
	}
	dir := filepath.Join(h.scratch, "spares", rand.String(12))
	spare = folders{
		private: filepath.Join(dir, "private"), temporary: h.code.newTemporary(),
		readOnly: filepath.Join(dir, "read-only"), writable: filepath.Join(dir, "writable"),
	}
	for _, folder := range spare.movable() {
		err = errors.Join(err, os.MkdirAll(folder, 0o700))
	}
	remove = func() {
		_ = errors.Join(removeAll(dir), removeAll(spare.temporary), removeAll(spare.temporary+replaced))
	}
	return spare, remove, err
}

// replace puts a spare's folders in the places of a function's. No process may be using those.
func (f folders) replace(function folders) error {
	for i, place := range function.movable() {
		if place != "" {
			if err := replaceFolder(place, f.movable()[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaced ends the name of a folder that has given way. Deleting it at once could cost a cold start a millisecond.
const replaced = "-replaced"

// replaceFolder leaves all at the same paths as before.
func replaceFolder(old, empty string) error {
	entries, err := os.ReadDir(old)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := os.Rename(filepath.Join(old, entry.Name()), filepath.Join(empty, entry.Name())); err != nil {
			return err
		}
	}
	if err := os.Rename(old, empty+replaced); err != nil {
		return err
	}
	return os.Rename(empty, old)
}

// takeSpareFor returns nil if no spare can have these folders.
func (a *Agent) takeSpareFor(own folders) (spare *Instance, err error) {
	if a.host.config.Confinement == nil {
		if a.host.needsModes(own) {
			return nil, nil
		}
		return a.takeSpare(), nil
	}
	if own.code == nil || len(own.further) > 0 {
		return nil, nil
	}
	a.host.code.ifOnlyUser(own.code, func() {
		if spare = a.takeSpare(); spare != nil {
			err = spare.folders.replace(own)
		}
	})
	if err != nil {
		spare.group.Kill()
	}
	return spare, err
}

// needsModes reports whether only the files' modes keep a process from writing them, and it would ignore those.
func (h *Host) needsModes(own folders) bool {
	return own.readOnly != "" && h.config.Confinement == nil && os.Geteuid() == 0
}
