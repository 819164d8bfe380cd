package async

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"
)

// boltFile is the storage on a volume. The built-in broker syncs once for each message, so calls are not kept there.
type boltFile struct{ *bolt.DB }

func openBolt(path string) (storage, error) {
	db, err := bolt.Open(path, 0o600,
		&bolt.Options{Timeout: time.Second, NoFreelistSync: true, FreelistType: bolt.FreelistMapType})
	return boltFile{db}, err
}

func key(number uint64) []byte { return binary.BigEndian.AppendUint64(nil, number) }

func (boltFile) maxValueBytes() int { return math.MaxInt32 }

func (f boltFile) apply(writes []write) error {
	return f.Update(func(tx *bolt.Tx) error {
		for _, w := range writes {
			bucket, err := tx.CreateBucketIfNotExists([]byte(w.bucket))
			if err != nil {
				return err
			}
			if bucket.FillPercent = 0.9; w.value == nil {
				err = bucket.Delete(key(w.number))
			} else {
				err = bucket.Put(key(w.number), w.value)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (f boltFile) get(bucket string, number uint64) (value []byte, err error) {
	err = f.View(func(tx *bolt.Tx) error {
		if found := tx.Bucket([]byte(bucket)); found != nil {
			value = bytes.Clone(found.Get(key(number)))
		}
		return nil
	})
	return value, err
}

func (f boltFile) each(bucket string, visit func(number uint64, value []byte) error) error {
	return f.View(func(tx *bolt.Tx) error {
		found := tx.Bucket([]byte(bucket))
		if found == nil {
			return nil
		}
		return found.ForEach(func(key, value []byte) error { return visit(binary.BigEndian.Uint64(key), value) })
	})
}
