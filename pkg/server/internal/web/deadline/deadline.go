// Package deadline makes a connection's deadlines cheap to move. Go wakes a thread whenever one changes,
// which on a busy connection costs more than the request that changed it.
package deadline

import (
	"net"
	"sync"
	"time"
)

// maxSlack bounds how late a deadline may strike. A short one strikes at most a hundredth of its time late.
const maxSlack = 500 * time.Millisecond

// Coarse is a connection whose deadlines may strike a little late, and never early.
// It sets each somewhat later than asked, so that the next few need not be set at all.
type Coarse struct {
	net.Conn

	mu          sync.Mutex
	read, write time.Time
}

// SetDeadline implements net.Conn.
func (c *Coarse) SetDeadline(deadline time.Time) error {
	if err := c.SetReadDeadline(deadline); err != nil {
		return err
	}
	return c.SetWriteDeadline(deadline)
}

// SetReadDeadline implements net.Conn.
func (c *Coarse) SetReadDeadline(deadline time.Time) error {
	return c.move(&c.read, deadline, net.Conn.SetReadDeadline)
}

// SetWriteDeadline implements net.Conn.
func (c *Coarse) SetWriteDeadline(deadline time.Time) error {
	return c.move(&c.write, deadline, net.Conn.SetWriteDeadline)
}

func (c *Coarse) move(current *time.Time, wanted time.Time, set func(net.Conn, time.Time) error) error {
	latest := wanted.Add(min(max(time.Until(wanted), 0)/100, maxSlack))
	c.mu.Lock()
	defer c.mu.Unlock()
	if !current.Before(wanted) && !current.After(latest) {
		return nil
	}
	*current = latest
	return set(c.Conn, latest)
}
