package http1

import (
	"errors"
	"net"
	"sync"
	"syscall"
	"time"
)

// maxSlack bounds how late a deadline may strike. A short one strikes at most a hundredth of its time late.
const maxSlack = 500 * time.Millisecond

// Conn is a connection whose deadlines may strike a little late, and never early. Go wakes another thread whenever
// a deadline changes, which costs more than a short request does.
type Conn struct {
	net.Conn

	mu                          sync.Mutex
	readDeadline, writeDeadline time.Time
}

// SetDeadline implements net.Conn.
func (c *Conn) SetDeadline(deadline time.Time) error {
	if err := c.SetReadDeadline(deadline); err != nil {
		return err
	}
	return c.SetWriteDeadline(deadline)
}

// SetReadDeadline implements net.Conn.
func (c *Conn) SetReadDeadline(deadline time.Time) error {
	return c.move(&c.readDeadline, deadline, net.Conn.SetReadDeadline)
}

// SetWriteDeadline implements net.Conn.
func (c *Conn) SetWriteDeadline(deadline time.Time) error {
	return c.move(&c.writeDeadline, deadline, net.Conn.SetWriteDeadline)
}

// move sets a deadline somewhat later than asked, so that the next few need not be set at all.
func (c *Conn) move(current *time.Time, wanted time.Time, set func(net.Conn, time.Time) error) error {
	latest := wanted.Add(min(max(time.Until(wanted), 0)/100, maxSlack))
	c.mu.Lock()
	defer c.mu.Unlock()
	if !current.Before(wanted) && !current.After(latest) {
		return nil
	}
	*current = latest
	return set(c.Conn, latest)
}

// CloseWrite tells the other end that nothing more will come.
func (c *Conn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// SyscallConn implements syscall.Conn.
func (c *Conn) SyscallConn() (syscall.RawConn, error) {
	if socket, ok := c.Conn.(syscall.Conn); ok {
		return socket.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}
