package appdata

import "golang.org/x/sys/unix"

// setFileLock is F_OFD_SETLK, for a lock that belongs to an open file, and not to the process.
const setFileLock = 90

func syncFileSystem(string) error { return unix.Sync() }
