package durable

import (
	"bytes"
	"encoding/binary"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// File is a place on a volume.
func File(path string) Place {
	return Place{name: path, open: func() (store, error) { return openBolt(path) }}
}

// releaseBytes is about how much of the file may be in the process's resident memory.
const releaseBytes = 4 << 20

type boltFile struct {
	*bolt.DB
	touched atomic.Int64
}

func openBolt(path string) (*boltFile, error) {
	db, err := bolt.Open(path, 0o600,
		&bolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return nil, err
	}
	f := &boltFile{DB: db}
	return f, f.View(func(tx *bolt.Tx) error {
		releasePages(tx) // Opening has read every page, to find the free ones.
		return nil
	})
}

func encodeKey(k key) []byte {
	name := binary.BigEndian.AppendUint64(nil, k.number)
	if k.bucket == journals {
		return binary.BigEndian.AppendUint32(name, k.entry)
	}
	return name
}

func decodeKey(part bucket, name []byte) key {
	k := part.of(binary.BigEndian.Uint64(name))
	if part == journals {
		k.entry = binary.BigEndian.Uint32(name[8:])
	}
	return k
}

// touch notes that a value was read or written. bbolt maps the whole file,
// so each page that it has read would count as the process's memory from then on.
func (f *boltFile) touch(tx *bolt.Tx, value []byte) {
	const page = 4 << 10
	if f.touched.Add(int64(len(value))+page) > releaseBytes {
		f.touched.Store(0)
		releasePages(tx)
	}
}

func (f *boltFile) apply(writes []write) error {
	return f.Update(func(tx *bolt.Tx) error {
		for _, w := range writes {
			found, err := tx.CreateBucketIfNotExists([]byte(w.bucket))
			if err != nil {
				return err
			}
			found.FillPercent = 0.9
			if w.value == nil {
				err = found.Delete(encodeKey(w.key))
			} else {
				err = found.Put(encodeKey(w.key), w.value)
			}
			if err != nil {
				return err
			}
			f.touch(tx, w.value)
		}
		return nil
	})
}

func (f *boltFile) get(keys ...key) ([][]byte, error) {
	values := make([][]byte, len(keys))
	return values, f.View(func(tx *bolt.Tx) error {
		for i, k := range keys {
			if found := tx.Bucket([]byte(k.bucket)); found != nil {
				values[i] = bytes.Clone(found.Get(encodeKey(k)))
				f.touch(tx, values[i])
			}
		}
		return nil
	})
}

func (f *boltFile) load(visit func(number uint64, value []byte) error) error {
	return f.each(records, func(k key, value []byte) error { return visit(k.number, value) })
}

func (f *boltFile) each(part bucket, visit func(k key, value []byte) error) error {
	return f.View(func(tx *bolt.Tx) error {
		found := tx.Bucket([]byte(part))
		if found == nil {
			return nil
		}
		return found.ForEach(func(name, value []byte) error {
			f.touch(tx, value)
			return visit(decodeKey(part, name), value)
		})
	})
}
