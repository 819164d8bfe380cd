package socket

import (
	"io"
	"os"
	"sync"
	"syscall"
	"unsafe"
)

// direct reads and writes without telling Go's scheduler, which would wake its monitor thread in case the call blocks.
// These calls cannot block, as Go's sockets are non-blocking. Waiting is still left to Go's poller.
type direct struct {
	reading, writing transfer
}

// transfer is a read or a write under way. It is kept in the connection so that neither allocates.
type transfer struct {
	mu      sync.Mutex
	attempt func(fd uintptr) (finished bool)
	data    []byte
	done    int
	errno   syscall.Errno
}

func (d *direct) open() {
	d.reading.attempt = func(fd uintptr) bool {
		d.reading.call(syscall.SYS_RECVFROM, fd, 0)
		return d.reading.errno != syscall.EAGAIN
	}
	d.writing.attempt = func(fd uintptr) bool {
		t := &d.writing
		for t.errno = 0; t.errno == 0 && t.done < len(t.data); {
			t.call(syscall.SYS_SENDTO, fd, syscall.MSG_NOSIGNAL)
		}
		return t.errno != syscall.EAGAIN
	}
}

func (t *transfer) call(number, fd, flags uintptr) {
	rest := t.data[t.done:]
	for {
		n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(len(rest)), flags, 0, 0)
		t.errno = errno
		if errno == 0 {
			t.done += int(n)
		}
		if errno != syscall.EINTR {
			return
		}
	}
}

// run makes attempts through poll, which waits between them.
func (t *transfer) run(name string, data []byte, poll func(func(uintptr) bool) error) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data, t.done = data, 0
	err := poll(t.attempt)
	t.data = nil
	if err == nil && t.errno != 0 {
		err = os.NewSyscallError(name, t.errno)
	}
	return t.done, err
}

func (c *Conn) Read(data []byte) (int, error) {
	if c.raw == nil || len(data) == 0 {
		return c.Conn.Read(data)
	}
	n, err := c.reading.run("read", data, c.raw.Read)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *Conn) Write(data []byte) (int, error) {
	if c.raw == nil {
		return c.Conn.Write(data)
	}
	return c.writing.run("write", data, c.raw.Write)
}

// peek is recvfrom for one byte that stays in the socket.
func peek(fd uintptr) error {
	var one byte
	_, _, errno := syscall.RawSyscall6(syscall.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&one)), 1, syscall.MSG_PEEK, 0, 0)
	return errno
}
