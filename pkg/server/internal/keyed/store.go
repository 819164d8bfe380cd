// Package keyed keeps the keyed state of functions, and serves it to them and to users.
package keyed

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/background/durable"
)

const (
	// keyspaceShare is the part of the store that one keyspace may take.
	keyspaceShare = 4
	// waitingBytes bounds the values that wait for their turn at the disk.
	waitingBytes = 64 << 20
)

// Store decides on every operation in memory, so only one process at a time may use its place.
type Store struct {
	place durable.Place
	limit int64
	now   func() time.Time

	writer sync.WaitGroup

	mu sync.Mutex // Guards the rest.
	index
	// table is nil until the first use, and after a failure.
	table  *durable.Table
	number uint64
	// next is the batch that takes writes, and latest the last that is not on disk. Each may be nil.
	next, latest *batch
	failure      error
	failedAt     time.Time
	closed       bool
}

// NewStore opens nothing yet. The limit is in bytes.
func NewStore(place durable.Place, limit int64) *Store {
	return &Store{place: place, limit: limit, now: time.Now}
}

// write is a change of one key, with its terms.
type write struct {
	keyspace api.Reference
	key      string
	value    []byte
	ttl      time.Duration
	// ifVersion is nil for any, and zero for a key that does not exist.
	ifVersion *int64
	maxKeys   int64
	// allowed is asked in the same step, so that a deleted function's write cannot follow the purge.
	allowed func() error
}

// check returns the entry that a write replaces, or nil.
func (s *Store) check(w write) (*entry, error) {
	if err := w.allowed(); err != nil {
		return nil, err
	}
	switch old := s.find(w.keyspace, w.key); {
	case w.ifVersion == nil, old == nil && *w.ifVersion == 0, old != nil && *w.ifVersion == old.Version:
		return old, nil
	case old == nil:
		return nil, refuse(http.StatusPreconditionFailed, "version_conflict",
			"the key does not exist, so it is not at version %d", *w.ifVersion)
	default:
		return nil, refuse(http.StatusPreconditionFailed, "version_conflict",
			"the key is at version %d, not %d", old.Version, *w.ifVersion)
	}
}

func (s *Store) set(w write) error {
	return s.do(func() error {
		old, err := s.check(w)
		if err != nil {
			return err
		}
		saved, growth := api.StateEntry{Key: w.key, Value: w.value, Version: 1}, costOf(w.key, len(w.value))
		if old != nil {
			saved.Version, growth = old.Version+1, growth-old.cost()
		} else if int64(len(s.spaces[w.keyspace].entries)) >= w.maxKeys {
			return refuse(http.StatusTooManyRequests, "quota_keys",
				"keyspace %q has reached its limit of %d keys (--state-max-keys)", w.keyspace.Name, w.maxKeys)
		}
		if err := s.checkRoom(w.keyspace, growth); err != nil {
			return err
		}
		if s.next != nil && s.next.bytes > waitingBytes {
			return unavailable(errors.New("64 MiB of values are waiting to be written, which is the limit"))
		}
		if w.ttl > 0 {
			saved.Expires = s.now().Add(w.ttl).UTC() // That drops the monotonic clock, which a restart would not have.
		}
		s.save(w.keyspace, saved)
		return nil
	})
}

func (s *Store) checkRoom(keyspace api.Reference, growth int64) error {
	switch {
	case growth <= 0:
		return nil
	case s.spaces[keyspace].bytes+growth > s.limit/keyspaceShare:
		return s.keyspaceFull(keyspace)
	case s.bytes+growth > s.limit:
		return refuse(http.StatusTooManyRequests, "quota_bytes",
			"all keyed state together would pass its limit of %d bytes (--max-state-size)", s.limit)
	}
	return nil
}

func (s *Store) keyspaceFull(keyspace api.Reference) error {
	return refuse(http.StatusTooManyRequests, "quota_bytes",
		"keyspace %q would pass its limit of %d bytes (a quarter of --max-state-size)", keyspace.Name, s.limit/keyspaceShare)
}

func (s *Store) delete(w write) error {
	return s.do(func() error {
		old, err := s.check(w)
		if old != nil {
			s.erase(old)
		}
		return err
	})
}

// get returns those of some keys that exist, as they were at one moment.
func (s *Store) get(keyspace api.Reference, keys ...string) ([]api.StateEntry, error) {
	var missed uint64
	for {
		var found []api.StateEntry
		var stored []int // The positions of those whose values are only on disk.
		var numbers []uint64
		var table *durable.Table
		err := s.do(func() error {
			for _, key := range keys {
				e := s.find(keyspace, key)
				if e == nil {
					continue
				}
				if len(e.Value) < e.Bytes {
					stored, numbers = append(stored, len(found)), append(numbers, e.number)
				}
				found = append(found, api.StateEntry{Key: key, Value: e.Value, Version: e.Version, Expires: e.Expires})
			}
			table = s.table
			return nil
		})
		if err != nil || len(numbers) == 0 {
			return found, err
		}
		values, err := table.Payloads(numbers)
		if err != nil {
			return nil, unavailable(err)
		}
		for i, at := range stored {
			found[at].Value = values[i]
		}
		// A value that is gone has been replaced meanwhile, unless its row still counts.
		switch gone := slices.IndexFunc(values, func(value []byte) bool { return value == nil }); {
		case gone < 0:
			return found, nil
		case numbers[gone] == missed:
			return nil, errors.New("the store has lost the value of a key; set or delete it")
		default:
			missed = numbers[gone]
		}
	}
}

// list returns the keys with a prefix that follow another key, and whether there are more than the limit.
func (s *Store) list(keyspace api.Reference, prefix, after string, limit int) (keys []string, more bool, err error) {
	keys = []string{}
	err = s.do(func() error {
		all := s.spaces[keyspace]
		first, _ := all.search(max(prefix, after+"\x00"))
		for _, e := range all.entries[first:] {
			if !strings.HasPrefix(e.Key, prefix) {
				break
			}
			if len(keys) == limit {
				more = true
				break
			}
			keys = append(keys, e.Key)
		}
		return nil
	})
	return keys, more, err
}

func (s *Store) keyspaces() (all []api.Keyspace, err error) {
	err = s.do(func() error {
		for name, held := range s.spaces {
			all = append(all,
				api.Keyspace{Namespace: name.Namespace, Name: name.Name, Keys: len(held.entries), Bytes: held.bytes})
		}
		return nil
	})
	slices.SortFunc(all, func(a, b api.Keyspace) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return all, err
}

// replace gives a keyspace these entries and no others, and counts those that it had. Unless overwrite is set,
// that must be none.
func (s *Store) replace(keyspace api.Reference, entries []api.StateEntry, overwrite bool) (had int, err error) {
	var size int64
	for _, e := range entries {
		size += costOf(e.Key, len(e.Value))
	}
	err = s.do(func() error {
		old := s.spaces[keyspace]
		had = len(old.entries)
		if had > 0 && !overwrite {
			return refuse(http.StatusConflict, alreadyExists, "keyspace %q has keys already", keyspace.Name)
		}
		if err := s.checkRoom(keyspace, size-old.bytes); err != nil {
			return err
		}
		for _, e := range slices.Backward(old.entries) {
			s.erase(e)
		}
		for _, e := range entries {
			s.save(keyspace, e)
		}
		return nil
	})
	return had, err
}
