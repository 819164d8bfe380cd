package durable

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// releasePages leaves the file's pages to the kernel's cache, from which they come back
// when they are read. The transaction keeps the mapping where it is meanwhile.
func releasePages(tx *bolt.Tx) {
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
