package snapshot

import (
	"fmt"

	"fission.local/fission/pkg/server/api"
)

// A dump is a gzipped tar file with these members, in this order. docs/dump-format.md has the rest.
const (
	headerName    = "fission-dump.json"
	objectsName   = "objects.jsonl"
	queuesName    = "queues.jsonl"
	callsName     = "calls.jsonl"
	runsName      = "runs.jsonl"
	archivePrefix = "archives/"
	sumsName      = "SHA256SUMS"
)

// Format is the version that Write writes, and the newest that Read reads.
const Format = 3

// Magic is how every dump begins.
const Magic = "\x1f\x8b"

type header struct {
	Format    int           `json:"format"`
	WrittenBy string        `json:"writtenBy"`
	Origin    Origin        `json:"origin"`
	Exposure  *api.Exposure `json:"exposure,omitempty"`
}

// The limits on the objects of a dump in any format, which are all held in memory.
const (
	// MaxObjectBytes leaves room for v0.1, whose functions hold code of any size.
	MaxObjectBytes  = 64 << 20
	MaxObjectsBytes = 1 << 30
	MaxObjects      = 1_000_000
)

// LimitError refuses something that is too large.
type LimitError struct {
	What  string
	Bytes int64
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("%s is larger than the limit of %d bytes", e.What, e.Bytes)
}

// CheckObjects refuses objects that together are past the limits.
func CheckObjects(count int, bytes int64) error {
	if count > MaxObjects || bytes > MaxObjectsBytes {
		return &TooManyError{}
	}
	return nil
}

// TooManyError is the refusal of CheckObjects.
type TooManyError struct{}

func (*TooManyError) Error() string {
	return fmt.Sprintf("a dump holds at most %d objects of %d MiB together; dump one namespace at a time with -n",
		MaxObjects, MaxObjectsBytes>>20)
}

func sumLine(sum []byte, name string) string { return fmt.Sprintf("%x  %s\n", sum, name) }
