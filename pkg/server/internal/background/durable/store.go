package durable

// bucket is one of the parts of an item.
type bucket string

// The names are those of format v1.
const (
	records  bucket = "states"
	payloads bucket = "requests"
	results  bucket = "results"
	journals bucket = "journals"
)

// key names a value. Numbers rise, so that a new item goes at the end of each bucket.
type key struct {
	bucket bucket
	number uint64
	// entry is a position in the item's journal, from 1. It is 0 in the other buckets.
	entry uint32
}

func (b bucket) of(number uint64) key { return key{bucket: b, number: number} }

// write with no value deletes.
type write struct {
	key
	value []byte
}

// store is a file, or a NATS cluster.
type store interface {
	// load visits every record, in no fixed order, and comes before any other use. The value is only lent.
	load(visit func(number uint64, value []byte) error) error
	// apply returns once the writes are on disk. It keeps their order, but need not be a transaction.
	apply(writes []write) error
	// get has nil for what is not there.
	get(keys ...key) ([][]byte, error)
	Close() error
}

// Place is where a queue is stored. Only one process at a time may use it.
type Place struct {
	name string
	open func() (store, error)
}

// Check opens the place and closes it again, which shows that it can be used.
func (p Place) Check() error {
	opened, err := p.open()
	if err != nil {
		return err
	}
	return opened.Close()
}
