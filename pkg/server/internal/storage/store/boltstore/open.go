// Package boltstore is the Store of an embedded cluster: one bbolt file, with a bucket
// of JSON objects for each kind.
package boltstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"fission.local/fission/pkg/server/api"
)

// format is the version of the file's layout.
const format = "1"

var (
	// The sequence of metaBucket is the latest resourceVersion.
	metaBucket = []byte("meta")
	formatKey  = []byte("format")
)

// Store implements store.Store. A write has reached the disk when it returns.
type Store struct {
	db *bbolt.DB
	// writing spans a transaction and its events, so that events are in the order of their versions.
	writing sync.Mutex
	history history

	queueing sync.Mutex
	pending  []*pendingWrite
}

// Open opens the file, or creates it. It refuses a damaged one and leaves it as it is.
func Open(path string) (s *Store, err error) {
	var db *bbolt.DB
	// bbolt does not check its pages, so a damaged one causes a panic or a fault.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = damaged(path, fault)
		}
		if err != nil && db != nil {
			_ = db.Close()
		}
	}()
	db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another server is using the state file %s", path)
	} else if _, system := errors.AsType[syscall.Errno](err); system {
		return nil, fmt.Errorf("opening the state file %s: %w", path, err)
	} else if err != nil {
		return nil, damaged(path, err)
	}
	s = &Store{db: db}
	return s, db.Update(func(tx *bbolt.Tx) error { return s.prepare(tx, path) })
}

func damaged(path string, cause any) error {
	return fmt.Errorf("the state file %s is damaged (%v): put back a copy, or move it away and restore a dump",
		path, cause)
}

func (s *Store) prepare(tx *bbolt.Tx, path string) error {
	meta, err := tx.CreateBucketIfNotExists(metaBucket)
	if err != nil {
		return err
	}
	if found := meta.Get(formatKey); found != nil && string(found) != format {
		return fmt.Errorf("the state file %s has format %q, and this program reads format %s: use a newer fission",
			path, found, format)
	}
	s.history.forgotten = meta.Sequence()
	for _, kind := range api.Kinds() {
		bucket, err := tx.CreateBucketIfNotExists([]byte(kind))
		if err != nil {
			return err
		}
		err = bucket.ForEach(func(key, value []byte) error {
			if !json.Valid(value) {
				return damaged(path, fmt.Sprintf("%s %q is unreadable", kind.Noun(), key))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return meta.Put(formatKey, []byte(format))
}

// Close waits for the transactions under way, and closes the file.
func (s *Store) Close() error { return s.db.Close() }
