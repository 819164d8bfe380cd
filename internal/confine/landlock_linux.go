package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	landlock "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readRights = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSReadDir
	// Root could reach a disk through a device file of its own making.
	writeRights = ^uint64(landlock.AccessFSMakeChar | landlock.AccessFSMakeBlock)
	// fileRights are those that a rule for anything but a folder may have.
	fileRights = landlock.AccessFSExecute | landlock.AccessFSReadFile | landlock.AccessFSWriteFile |
		landlock.AccessFSTruncate | landlock.AccessFSIoctlDev | landlock.AccessFSResolveUnix
)

// kernelABI is zero if Landlock is absent, turned off, or filtered out by a container's engine.
func kernelABI() int {
	abi, err := landlock.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	// Without this fix, the threads of one process may be unable to signal each other.
	const signalsFixed = 1 << 1
	if errata, err := landlock.LandlockGetErrata(); err != nil || errata&signalsFixed == 0 {
		return min(abi, processesABI-1)
	}
	return abi
}

// handled returns the rights that the kernel knows, which are those that it can withhold.
func (p *Policy) handled() uint64 {
	last := uint64(landlock.AccessFSRefer)
	switch {
	case p.abi >= socketsABI:
		last = landlock.AccessFSResolveUnix
	case p.abi >= ioctlABI:
		last = landlock.AccessFSIoctlDev
	case p.abi >= truncateABI:
		last = landlock.AccessFSTruncate
	}
	return last<<1 - 1
}

func (p *Policy) ruleset(rules Rules, scoped bool) (*os.File, error) {
	attributes := landlock.RulesetAttr{HandledAccessFS: p.handled()}
	if scoped && p.abi >= processesABI {
		attributes.Scoped = landlock.ScopeSignal | landlock.ScopeAbstractUnixSocket
	}
	ruleset, err := landlock.LandlockCreateRuleset(&attributes, 0)
	if err != nil {
		return nil, fmt.Errorf("making Landlock's rules: %w", err)
	}
	grant := func(paths []string, rights, resolve uint64) {
		for _, path := range paths {
			err = errors.Join(err, addRule(ruleset, path, rights&p.handled(), resolve))
		}
	}
	grant(p.common.Read, readRights, unix.RESOLVE_NO_SYMLINKS)
	grant(p.shared, writeRights&^landlock.AccessFSResolveUnix, unix.RESOLVE_NO_SYMLINKS)
	grant(p.common.Write, writeRights, unix.RESOLVE_NO_SYMLINKS)
	grant(rules.Read, readRights, 0)
	grant(rules.Write, writeRights, 0)
	if p.abi >= socketsABI {
		grant(rules.Connect, landlock.AccessFSResolveUnix, 0)
	}
	if err != nil {
		unix.Close(ruleset)
		return nil, err
	}
	return os.NewFile(uintptr(ruleset), "ruleset"), nil
}

// addRule grants nothing for a path that cannot be opened.
func addRule(ruleset int, path string, rights, resolve uint64) error {
	file, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: resolve})
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR), errors.Is(err, unix.EACCES),
		errors.Is(err, unix.ELOOP):
		return nil
	case err != nil:
		return &os.PathError{Op: "granting", Path: path, Err: err}
	}
	defer unix.Close(file)
	var info unix.Stat_t
	if unix.Fstat(file, &info) != nil || info.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	rule := landlock.PathBeneathAttr{AllowedAccess: rights, ParentFd: file}
	if err := landlock.LandlockAddPathBeneathRule(ruleset, &rule, 0); err != nil {
		return &os.PathError{Op: "granting", Path: path, Err: err}
	}
	return nil
}

// ordinaryCapabilities are those that root keeps: what installers and servers expect. The others, such as loading
// modules and reading any process's memory, would lead around Landlock.
const ordinaryCapabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_NET_BIND_SERVICE

// restricted does work on a thread that has no special privileges, and the ruleset if there is one. A process that
// the work starts inherits both.
func restricted(ruleset *os.File, work func() error) error {
	return OnOwnThread(func() error {
		// For a moment, a child shares its rules with this thread, which would let it trace this program.
		err := cmp.Or(unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0), keepCapabilities(ordinaryCapabilities))
		if err == nil && ruleset != nil {
			err = landlock.LandlockRestrictSelf(int(ruleset.Fd()), 0)
		}
		if err != nil {
			return fmt.Errorf("confining with Landlock: %w", err)
		}
		return work()
	})
}

// ObeyingModes does work without root's right to write in files whose modes forbid it.
func ObeyingModes(work func() error) error {
	return OnOwnThread(func() error {
		if err := keepCapabilities(^uint64(1 << unix.CAP_DAC_OVERRIDE)); err != nil {
			return fmt.Errorf("giving up root's right to write anywhere: %w", err)
		}
		return work()
	})
}

// keepCapabilities takes the others from this thread for good: no program that it runs gets them back.
func keepCapabilities(kept uint64) error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := cmp.Or(unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), unix.Capget(&header, &sets[0])); err != nil {
		return err
	}
	for i := range sets {
		mask := uint32(kept >> (32 * i))
		sets[i].Effective &= mask
		sets[i].Permitted &= mask
		sets[i].Inheritable &= mask
	}
	return unix.Capset(&header, &sets[0])
}
