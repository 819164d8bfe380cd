package durable

import bolt "go.etcd.io/bbolt"

// releasePages has nothing to do, as macOS does not count a file's clean pages in a process's footprint.
func releasePages(*bolt.Tx) {}
