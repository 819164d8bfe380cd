package socket

import (
	"net"
	"time"
)

// maxSlack bounds how late a deadline may strike. A short one strikes at most a hundredth of its time late.
const maxSlack = 500 * time.Millisecond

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
