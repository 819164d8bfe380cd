package confine

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Place is where a tool keeps files: in a folder of the user's home, unless a variable names another.
type Place struct {
	Folder, Variable string
	// Entries are the files and folders that are meant, with spaces between. With none, it is the whole folder.
	Entries string
}

// toolchains are what version managers and installers keep in a user's home.
var toolchains = []Place{
	{".pyenv", "PYENV_ROOT", ""},
	{".nvm", "NVM_DIR", ""},
	{".volta", "VOLTA_HOME", ""},
	{".nodenv", "NODENV_ROOT", ""},
	{".goenv", "GOENV_ROOT", ""},
	{".rbenv", "RBENV_ROOT", ""},
	{".phpenv", "PHPENV_ROOT", ""},
	{".jenv", "JENV_ROOT", ""},
	{".rustup", "RUSTUP_HOME", ""},
	{".sdkman", "SDKMAN_DIR", ""},
	{".asdf", "ASDF_DATA_DIR", ""},
	{".local/share/mise", "MISE_DATA_DIR", ""},
	{".cargo", "CARGO_HOME", "bin"},
	{".local", "PYTHONUSERBASE", "lib"},
	{".local/share", "XDG_DATA_HOME", "fnm uv/python uv/tools pipx/venvs pypoetry/venv"},
	{".config", "XDG_CONFIG_HOME", "mise/config.toml"},
	{".", "", ".rvm .rubies .jdks .tool-versions .asdfrc .local/pipx/venvs"},
}

// programs are those whose whole installation must be readable, wherever it is.
var programs = strings.Fields("node npm npx pnpm yarn bun deno python3 python pip uv poetry go dlv java mvn gradle " +
	"cargo rustc ruby bundle php composer dotnet perl git cc gcc clang make cmake")

// installations returns the folders on PATH, and those in which their programs are installed.
func installations() (folders []string) {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(folder) || folder == "/" {
			continue
		}
		folders = append(folders, folder)
		for _, name := range programs {
			// The link of a virtual environment is in one installation, and its target in another.
			if target, err := filepath.EvalSymlinks(filepath.Join(folder, name)); err == nil {
				folders = append(folders, target)
				folders = append(folders, installationAround(realPath(folder))...)
				folders = append(folders, installationAround(filepath.Dir(target))...)
			}
		}
	}
	return folders
}

// installationAround takes PREFIX/bin for a sign of an installation at PREFIX, unless that is a top folder like /srv.
func installationAround(folder string) []string {
	prefix := filepath.Dir(folder)
	if filepath.Base(folder) != "bin" {
		return nil
	}
	if strings.Count(prefix, "/") < 2 {
		return []string{filepath.Join(prefix, "lib")}
	}
	return []string{prefix, filepath.Join(prefix, "lib")}
}

// Links are paths in a home, each with the user's file or folder that it stands for.
type Links map[string]string

// Find returns links to what the user has of these places.
func (p *Policy) Find(places []Place) Links {
	links := Links{}
	for _, place := range places {
		folder := os.Getenv(place.Variable)
		if folder == "" && p.home != "" {
			folder = filepath.Join(p.home, place.Folder)
		}
		entries := strings.Fields(place.Entries)
		if len(entries) == 0 {
			entries = []string{"."}
		}
		for _, entry := range entries {
			target := filepath.Join(folder, entry)
			if _, err := os.Stat(target); err == nil && filepath.IsAbs(target) {
				links[filepath.Join(place.Folder, entry)] = target
			}
		}
	}
	return links
}

// Toolchains returns the links that let version managers work in another home than the user's.
func (p *Policy) Toolchains() Links { return p.toolchains }

// Targets lists what the links lead to.
func (l Links) Targets() (targets []string) {
	for _, target := range l {
		targets = append(targets, target)
	}
	return targets
}

// Furnish makes a home in a folder, with the links that it lacks. Confined processes may have written there, so it
// follows no link of theirs out of that folder.
func (l Links) Furnish(folder, home string) error {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(home, 0o700); err != nil {
		return err
	}
	for name, target := range l {
		link := filepath.Join(home, name)
		err := root.MkdirAll(filepath.Dir(link), 0o700)
		if err == nil {
			err = root.Symlink(target, link)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// JavaOptions adds to JAVA_TOOL_OPTIONS the folders that Java does not take from HOME and TMPDIR.
func JavaOptions(options, home, temporary string) string {
	return strings.TrimSpace(`"-Duser.home=` + home + `" "-Djava.io.tmpdir=` + temporary + `" ` + options)
}
