package appdata

import (
	"os"

	"golang.org/x/sys/unix"
)

// Join gives a share in a Hold's Lock to another open file of that name. It is for a process that started before the
// data was held, and inherited the file then. It fails if the data has been deleted since.
func Join(opened, held *os.File) bool {
	ours, _ := opened.Stat()
	theirs, _ := held.Stat()
	return os.SameFile(ours, theirs) && unix.Flock(int(opened.Fd()), unix.LOCK_SH|unix.LOCK_NB) == nil
}
