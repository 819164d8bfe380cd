package router

import (
	"bufio"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"syscall"
	"time"

	"fission.local/fission/pkg/server/internal/web/http1"
)

// connection leads to an instance, and is used by one request at a time.
type connection struct {
	http1.Conn
	reader    *bufio.Reader
	allowance io.LimitedReader // What reader reads from.
	answer    http1.Answer
	lastUsed  time.Time
	expires   time.Time
	// cut is set once the connection has been closed, as the instance must drain.
	cut         atomic.Bool
	cancelClose func() bool

	// These are made once, so that no request allocates them. Interrupt ends a read.
	interrupt func()
	socket    syscall.RawConn
	peek      func(fd uintptr)
	peeked    error
}

func newConnection(conn net.Conn, expires time.Time, cancelClose func() bool) *connection {
	c := &connection{Conn: http1.Conn{Conn: conn}, expires: expires, cancelClose: cancelClose}
	c.allowance.R, c.reader = conn, bufio.NewReader(&c.allowance)
	c.interrupt = func() { _ = c.SetReadDeadline(time.Unix(1, 0)) }
	c.socket, _ = c.SyscallConn()
	c.peek = func(fd uintptr) {
		var one [1]byte
		_, _, c.peeked = syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK)
	}
	return c
}

// quiet reports whether the instance has neither closed the connection nor sent anything that is still unread.
func (c *connection) quiet() bool {
	return c.socket != nil && c.socket.Control(c.peek) == nil && errors.Is(c.peeked, syscall.EAGAIN)
}

func (c *connection) Close() error {
	c.cancelClose()
	return c.Conn.Close()
}
