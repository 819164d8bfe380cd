package http1

import (
	"bufio"
	"io"
	"sync"
)

// maxJoined is the size up to which a copy costs less than a second write and its packet.
const maxJoined = 64 << 10

var joinBuffers = sync.Pool{New: func() any { return new([maxJoined]byte) }}

// joiner sends a head with a body that does not fit in the connection's own small buffer, in one write.
type joiner struct {
	to   io.Writer
	tail []byte
}

// flushWith flushes a buffer that writes to the joiner and is not empty, with more data after it.
func (j *joiner) flushWith(buffered *bufio.Writer, more []byte) error {
	j.tail = more
	defer func() { j.tail = nil }()
	return buffered.Flush()
}

func (j *joiner) Write(data []byte) (int, error) {
	if j.tail == nil {
		return j.to.Write(data)
	}
	buffer := joinBuffers.Get().(*[maxJoined]byte)
	defer joinBuffers.Put(buffer)
	n, err := j.to.Write(append(append(buffer[:0], data...), j.tail...))
	return min(n, len(data)), err
}
