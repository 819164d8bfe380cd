package appdata

import (
	"os"

	"golang.org/x/sys/unix"
)

// setFileLock is the command of fcntl for a lock that belongs to an open file, and not to the process.
const setFileLock = unix.F_OFD_SETLK

func syncFileSystem(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer file.Close()
	return unix.Syncfs(int(file.Fd()))
}
