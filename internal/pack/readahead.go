package pack

import (
	"errors"
	"io"
)

const readAheadBytes = 256 << 10

// readAhead spares a zip of many small files two system calls for each, where those are read in order. It is for one
// goroutine.
type readAhead struct {
	content io.ReaderAt
	start   int64
	block   []byte
}

func newReadAhead(content io.ReaderAt) *readAhead {
	return &readAhead{content: content, block: make([]byte, 0, readAheadBytes)}
}

func (r *readAhead) ReadAt(buffer []byte, offset int64) (int, error) {
	if len(buffer) > readAheadBytes {
		return r.content.ReadAt(buffer, offset)
	}
	if offset < r.start || offset+int64(len(buffer)) > r.start+int64(len(r.block)) {
		n, err := r.content.ReadAt(r.block[:readAheadBytes], offset)
		r.start, r.block = offset, r.block[:n]
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
	}
	n := copy(buffer, r.block[offset-r.start:])
	if n < len(buffer) {
		return n, io.EOF
	}
	return n, nil
}
