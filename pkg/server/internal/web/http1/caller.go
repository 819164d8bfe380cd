package http1

import (
	"errors"
	"sync"
	"syscall"
	"time"
)

const (
	// answerStart is what every answer begins with.
	answerStart = "HTTP/1."
	// halfCloseWithin is how soon after its request a caller half-closes, if it does.
	halfCloseWithin = time.Second
)

// caller is a caller's connection. Reading cannot tell a caller that has left from one that has only closed its own
// half and waits for the answer. Writing can, as the first replies with a reset. So the start of the answer is sent
// ahead, and left out when the answer is written.
type caller struct {
	Conn

	writing sync.Mutex
	ahead   int  // So much of answerStart has been sent.
	began   bool // The answer itself has been written to.
}

func (c *caller) Write(data []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	sent := min(c.ahead, len(data))
	c.ahead, c.began = c.ahead-sent, true
	n, err := c.Conn.Write(data[sent:])
	return sent + n, err
}

// expectAnswer is called between two answers.
func (c *caller) expectAnswer() {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.began = false
}

// hasLeft is for a caller who sends no more, and last did at heard. It returns false once served is closed.
func (c *caller) hasLeft(heard time.Time, served <-chan struct{}) bool {
	late := time.Since(heard) > halfCloseWithin
	for pause := time.Millisecond; ; pause = min(4*pause, time.Second) {
		// Within an answer nothing can be sent ahead, so only its next piece would bring the reset.
		if began, err := c.probe(); err != nil || began && late {
			return true
		}
		late = false
		select {
		case <-served:
			return false
		case <-time.After(pause):
		}
	}
}

// probe sends one byte at a time, since a proxy in between learns of a reset only at its next write. With no byte
// to send, an empty write still reports a reset. It neither waits nor heeds a deadline.
func (c *caller) probe() (began bool, _ error) {
	socket, err := c.SyscallConn()
	if err != nil {
		return false, err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	var next []byte
	if !c.began && c.ahead < len(answerStart) {
		next = []byte{answerStart[c.ahead]}
	}
	var failure error
	err = socket.Control(func(fd uintptr) {
		if _, err := syscall.Write(int(fd), next); err == nil {
			c.ahead += len(next)
		} else if !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR) {
			failure = err
		}
	})
	return c.began, errors.Join(err, failure)
}
