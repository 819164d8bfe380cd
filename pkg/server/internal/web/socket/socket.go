// Package socket makes a connection cheap enough for the router to use on every request. Go wakes another thread
// whenever a deadline changes or a system call begins, which costs more than a short request does.
package socket

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// Conn is a connection whose deadlines may strike a little late, and never early.
type Conn struct {
	net.Conn
	raw syscall.RawConn // Nil if the connection has no descriptor.
	direct

	mu                          sync.Mutex
	readDeadline, writeDeadline time.Time
}

// New takes over a TCP or Unix connection. Its Read and Write must be those of the socket, as they may be bypassed.
func New(conn net.Conn) *Conn {
	c := &Conn{Conn: conn}
	if socket, ok := conn.(syscall.Conn); ok {
		c.raw, _ = socket.SyscallConn()
	}
	c.open()
	return c
}

// Quiet reports whether the other end has neither closed the connection nor sent anything that is still unread.
func (c *Conn) Quiet() (quiet bool) {
	return c.raw != nil && c.raw.Control(func(fd uintptr) { quiet = errors.Is(peek(fd), syscall.EAGAIN) }) == nil && quiet
}

// CloseWrite tells the other end that nothing more will come.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
