package appdata

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// move takes App from one release to another, by renames alone. It first decides which files are the app's, and stores
// that. Each step after it can be repeated, so whoever comes next finishes a move that was cut short.
type move struct {
	folder   Folder
	state    state
	from, to manifest
}

// afterStep lets tests cut a move short.
var afterStep = func() {}

// place needs both dataLock and placingLock. It returns the files that it has left as the app had them.
func (f Folder) place(ctx context.Context, release Release) (skipped []string, err error) {
	m, err := f.stage(ctx, release)
	if m == nil {
		return nil, err
	}
	m.findTaken()
	m.state = state{
		Release: release.ID, File: m.to.File, Top: m.to.top(), Taken: m.state.Taken, Moving: true, From: m.state.Release,
	}
	if err := f.writeState(m.state); err != nil {
		return nil, err
	}
	err = m.finish()
	return slices.DeleteFunc(m.changes(), func(name string) bool {
		return !m.state.Taken[name] || !m.to.Entries[name].isFile()
	}), err
}

// settledState needs placingLock. It finishes a move that was cut short, during which no process can have started.
func (f Folder) settledState() (state, error) {
	current, err := f.readState()
	if err != nil || !current.Moving {
		return current, err
	}
	m := move{folder: f, state: current}
	if m.from, err = f.readManifest(current.From); err != nil {
		return current, err
	}
	if m.to, err = f.readManifest(current.Release); err != nil {
		return current, err
	}
	err = m.finish()
	return m.state, err
}

// changes lists the paths in which the releases differ, each folder before what it holds.
func (m *move) changes() (names []string) {
	for name, e := range m.from.Entries {
		if m.to.Entries[name] != e {
			names = append(names, name)
		}
	}
	for name := range m.to.Entries {
		if _, had := m.from.Entries[name]; !had {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func (m *move) parked(name string, e entry) string {
	return m.folder.file("parked", e.parkedName(name))
}

func (m *move) findTaken() {
	app := newTree(m.folder.App())
	for _, name := range m.changes() {
		from, to := m.from.Entries[name], m.to.Entries[name]
		switch {
		case from.Generated || to.Generated:
		case (from.isFile() || to.isFile()) && app.isChanged(name, m.from, m.state.Taken):
			m.state.Taken[name] = true
		case from == entry{} && to.Mode.IsDir() && app.stat(name) != nil:
			m.state.Taken[name] = true
		}
	}
}

func (m *move) finish() error {
	names := slices.DeleteFunc(m.changes(), func(name string) bool { return m.state.Taken[name] })
	if err := m.moveOut(names); err != nil {
		return fmt.Errorf("taking the last release's files away: %w", err)
	}
	if err := m.folder.usingReserve(func() error { return m.moveIn(names) }); err != nil {
		return fmt.Errorf("putting the release's files in place: %w", err)
	}
	m.state.Moving, m.state.From = false, ""
	return m.folder.writeState(m.state)
}

// moveOut parks the old files, so that going back to them takes no room.
func (m *move) moveOut(names []string) error {
	app, sources := newTree(m.folder.App()), map[string][]string{}
	for _, name := range names {
		from, to := m.from.Entries[name], m.to.Entries[name]
		if module, ok := strings.CutSuffix(path.Base(name), ".py"); ok && from.isFile() {
			sources[path.Dir(name)] = append(sources[path.Dir(name)], module)
		}
		info := app.stat(name)
		replaced := to.isFile() && !exists(m.parked(name, to))
		if !from.isFile() || replaced || info == nil || info.Mode().Type() != from.Mode.Type() {
			continue
		}
		err := m.folder.usingReserve(func() error {
			return inFolderOf(app, name, func() error { return os.Rename(app.path(name), m.parked(name, from)) })
		})
		if err != nil {
			return err
		}
	}
	for dir, modules := range sources {
		removeBytecode(app, dir, modules)
	}
	for _, name := range slices.Backward(names) {
		if m.from.Entries[name].Mode.IsDir() && app.isFolder(name) {
			// It stays if the app has files in it.
			_ = inFolderOf(app, name, func() error { return os.Remove(app.path(name)) })
		}
	}
	return nil
}

// removeBytecode is needed because Python takes bytecode for current if its source has the same size and the same
// time, to the second. An emptied folder would also still be imported as a package.
func removeBytecode(app tree, dir string, modules []string) {
	cache := path.Join(dir, bytecodeFolder)
	if !app.isFolder(cache) {
		return
	}
	compiled, _ := os.ReadDir(app.path(cache))
	for _, file := range compiled {
		if module, _, _ := strings.Cut(file.Name(), "."); slices.Contains(modules, module) {
			_ = os.Remove(app.path(path.Join(cache, file.Name())))
		}
	}
	_ = os.Remove(app.path(cache))
}

func (m *move) moveIn(names []string) error {
	app := newTree(m.folder.App())
	for _, name := range names {
		to := m.to.Entries[name]
		if to.Mode.IsDir() {
			if _, err := makeFolder(app, name); err != nil {
				return err
			}
		}
		if !to.isFile() || !exists(m.parked(name, to)) {
			continue
		}
		free, err := makeFolder(app, path.Dir(name))
		if err != nil {
			return err
		}
		if info := app.stat(name); !free || info != nil && (info.IsDir() || !to.Generated) {
			if !to.Generated {
				m.state.Taken[name] = true
			}
			continue
		}
		if err := inFolderOf(app, name, func() error { return os.Rename(m.parked(name, to), app.path(name)) }); err != nil {
			return err
		}
	}
	return nil
}

// makeFolder reports false if a file or a link of the app's is in the way.
func makeFolder(app tree, name string) (bool, error) {
	if app.isFolder(name) {
		return true, nil
	}
	if free, err := makeFolder(app, path.Dir(name)); !free || app.stat(name) != nil {
		return false, err
	}
	err := inFolderOf(app, name, func() error { return os.Mkdir(app.path(name), 0o755) })
	return err == nil, err
}

// inFolderOf changes the folder that holds a name, even if the app has made that read-only.
func inFolderOf(app tree, name string, change func() error) error {
	defer afterStep()
	err := change()
	if info := app.stat(path.Dir(name)); errors.Is(err, fs.ErrPermission) && info != nil {
		dir := app.path(path.Dir(name))
		err = errors.Join(os.Chmod(dir, info.Mode()|0o700), change(), os.Chmod(dir, info.Mode()))
	}
	return err
}
