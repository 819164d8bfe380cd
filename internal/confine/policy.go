// Package confine starts processes that reach only the files that they are given, with Linux's Landlock.
package confine

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Level says how much the kernel can enforce. Each includes those before it.
type Level string

// The values of Level.
const (
	None Level = "none"
	// Files keeps a process from others' files and memory.
	Files Level = "files"
	// Processes also keeps it from signalling others, and from their abstract sockets.
	Processes Level = "processes"
	// Full also keeps it from others' socket files.
	Full Level = "full"
)

// Versions of Landlock. The first is of no use, as it lets no file move between folders.
const (
	filesABI     = 2
	truncateABI  = 3
	ioctlABI     = 5
	processesABI = 6
	socketsABI   = 9
)

// Rules name files and folders, with all that is beneath them. Those that do not exist are passed over.
type Rules struct {
	// Read allows running programs too, and Write allows all.
	Read, Write []string
	// Connect allows only the use of sockets.
	Connect []string
}

// And returns the rules of both.
func (r Rules) And(other Rules) Rules {
	return Rules{
		slices.Concat(r.Read, other.Read), slices.Concat(r.Write, other.Write), slices.Concat(r.Connect, other.Connect),
	}
}

// Policy has what every confined process may use. A nil Policy confines nothing.
type Policy struct {
	abi int
	// common has paths without links, so that nobody can redirect one later.
	common Rules
	// shared are writable too, but their sockets, such as ssh-agent's, stay closed.
	shared []string
	// state is the installation's folder, and private has that and what is the user's own.
	state   string
	private []string
	// home is the user's.
	home       string
	toolchains Links
}

var (
	systemFolders = strings.Fields("/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /proc /sys /nix/store " +
		"/gnu/store /snap /home/linuxbrew/.linuxbrew /var/cache/fontconfig")
	devices = strings.Fields("/dev/null /dev/zero /dev/full /dev/random /dev/urandom")
	// Programs name these whatever TMPDIR says.
	sharedFolders = []string{"/tmp", "/dev/shm"}
	// These are in the user's home. A toolchain's folder may hold one.
	keys = strings.Fields(".ssh .aws .azure .kube .docker .gnupg .config .cache .local/share .local/state " +
		".cargo/credentials .cargo/credentials.toml")
)

// New returns the policy of an installation whose files are in state, or nil if this system cannot confine.
// Processes may write in the allowed folders.
func New(state string, allowed []string) (*Policy, error) {
	abi := kernelABI()
	if abi < filesABI {
		return nil, nil
	}
	home, _ := os.UserHomeDir() // A service may have none.
	p := &Policy{abi: abi, state: realPath(state), home: home}
	p.private = []string{p.state}
	if home != "" {
		for _, key := range append([]string{"."}, keys...) {
			p.private = append(p.private, realPath(filepath.Join(home, key)))
		}
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	resolver := filepath.Dir(realPath("/etc/resolv.conf"))
	p.toolchains = p.Find(toolchains)
	read := slices.Concat(systemFolders, []string{resolver}, installations(), p.toolchains.Targets())
	p.common = Rules{Read: append(p.Public(read...), realPath(self)), Write: slices.Clone(devices)}
	for _, folder := range sharedFolders {
		if folder = realPath(folder); !p.holdsPrivate(folder) {
			p.shared = append(p.shared, folder)
		}
	}
	for _, path := range allowed {
		if err := CheckAllowed(state, path); err != nil {
			return nil, err
		}
		p.common.Write = append(p.common.Write, realPath(path))
	}
	return p, nil
}

// CheckAllowed refuses to open the installation's own files.
func CheckAllowed(state, path string) error {
	if within(realPath(state), realPath(path)) || within(realPath(path), realPath(state)) {
		return fmt.Errorf("--allow-path %s would open Fission's own files in %s to every function; "+
			"name a folder beside them", path, state)
	}
	return nil
}

// Level is None for a nil Policy.
func (p *Policy) Level() Level {
	switch {
	case p == nil:
		return None
	case p.abi >= socketsABI:
		return Full
	case p.abi >= processesABI:
		return Processes
	}
	return Files
}

// Public returns rules' paths that cover those given, but for the user's home itself, the keys in it and the
// installation's files. Landlock only grants, so a folder that holds any of those gives way to its other entries.
func (p *Policy) Public(paths ...string) (public []string) {
	for _, path := range paths {
		if path, err := filepath.EvalSymlinks(path); err == nil {
			public = append(public, p.withoutPrivate(path)...)
		}
	}
	slices.Sort(public)
	var outermost []string
	for _, path := range public {
		if !slices.ContainsFunc(outermost, func(folder string) bool { return within(path, folder) }) {
			outermost = append(outermost, path)
		}
	}
	return outermost
}

func (p *Policy) withoutPrivate(path string) (parts []string) {
	if within(path, p.state) || slices.Contains(p.private, path) {
		return nil
	}
	if !p.holdsPrivate(path) {
		return []string{path}
	}
	entries, _ := os.ReadDir(path)
	for _, entry := range entries {
		if entry.Type()&os.ModeSymlink == 0 {
			parts = append(parts, p.withoutPrivate(filepath.Join(path, entry.Name()))...)
		}
	}
	return parts
}

func (p *Policy) holdsPrivate(folder string) bool {
	return slices.ContainsFunc(p.private, func(path string) bool { return within(path, folder) })
}

// TempDir returns where to make private folders: in the preferred one, unless every process may look there.
func (p *Policy) TempDir(preferred string) string {
	if p == nil {
		return preferred
	}
	granted := slices.Concat(p.common.Read, p.common.Write, p.shared)
	for _, folder := range []string{realPath(preferred), realPath("/var/tmp")} {
		if isWritable(folder) && !slices.ContainsFunc(granted, func(open string) bool { return within(folder, open) }) {
			return folder
		}
	}
	return p.state
}

func within(path, folder string) bool {
	return path == folder || strings.HasPrefix(path, strings.TrimSuffix(folder, "/")+"/")
}

// realPath follows links as far as the path exists.
func realPath(path string) string {
	absolute, _ := filepath.Abs(path)
	path = cmp.Or(absolute, path)
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(realPath(parent), filepath.Base(path))
	}
	return path
}
