package router

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"fission.local/fission/pkg/server/internal/table"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	// slowDials is how many dials in a row must time out before an instance counts as
	// unreachable. On a busy machine a single timeout is common.
	slowDials = 3

	// A server that closes an idle connection just as a request is written costs that request,
	// which cannot be sent again. Built-in runtimes never do; other servers do after 2 s or more.
	keepOwn     = time.Minute
	keepForeign = 1500 * time.Millisecond
)

// instance is one address of a function, and the idle connections to it.
type instance struct {
	id, address, pod string
	shape            workload.Shape
	command          *command // Nil unless it runs one.

	inFlight int         // Guarded by the function's mutex.
	fault    table.Fault // Likewise.

	// withdrawn is closed once no router uses the instance. It is nil until a request waits for that. Likewise.
	withdrawn chan struct{}

	// alive ends, with the cause that the executor gave, when the instance is known to have died.
	alive context.Context
	kill  context.CancelCauseFunc
	// leaving ends when the function's next instance waits for this one to drain.
	leaving   context.Context
	leave     context.CancelFunc
	timeouts  atomic.Int32
	idleMutex sync.Mutex
	idle      []*connection // The most recently used is last.
}

func newInstance(listed table.Instance) *instance {
	i := &instance{id: listed.ID, address: listed.Address, pod: listed.Pod, shape: listed.Shape}
	i.alive, i.kill = context.WithCancelCause(context.Background())
	i.leaving, i.leave = context.WithCancel(context.Background())
	return i
}

func (i *instance) die(cause string) { i.kill(errors.New(cause)) }

// connect returns a connection that was open a moment ago.
func (i *instance) connect(ctx context.Context, now time.Time, keep time.Duration) (*connection, error) {
	for c := i.takeIdle(); c != nil; c = i.takeIdle() {
		if now.Sub(c.lastUsed) < keep && now.Before(c.expires) && c.quiet() {
			return c, nil
		}
		_ = c.Close()
	}
	conn, err := i.open(ctx)
	if err != nil {
		return nil, err
	}
	i.timeouts.Store(0)
	// A pod that vanishes closes nothing. The delay lets through what it had sent already.
	cancelClose := context.AfterFunc(i.alive, func() { time.AfterFunc(time.Second, func() { _ = conn.Close() }) })
	return newConnection(conn, i.reuseUntil(now), cancelClose), nil
}

// dial waits for room in a Unix socket's backlog. Linux says that it is full with EAGAIN, but macOS refuses the
// connection as if nothing listened. So a refusal counts only once it has lasted, or the instance is known to be dead.
func (i *instance) dial(ctx context.Context) (net.Conn, error) {
	if !strings.HasPrefix(i.address, "/") {
		return web.Dial(ctx, "tcp", i.address)
	}
	for began := time.Now(); ; time.Sleep(5 * time.Millisecond) {
		conn, err := web.Dial(ctx, "unix", i.address)
		mayBeFull := errors.Is(err, syscall.EAGAIN) || errors.Is(err, syscall.ECONNREFUSED)
		if !mayBeFull || i.alive.Err() != nil || time.Since(began) > web.DialTimeout {
			return conn, err
		}
	}
}

// dialFault says what a failed dial shows about the instance. Ours means that the router
// itself ran out of a resource, so that another instance would fail too.
func (i *instance) dialFault(err error) (fault table.Fault, ours bool) {
	timeout, _ := errors.AsType[net.Error](err)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE), errors.Is(err, syscall.EADDRNOTAVAIL):
		return "", true
	case errors.Is(err, syscall.EAGAIN): // A Unix socket's backlog is full.
		return "", false
	case timeout != nil && timeout.Timeout() && i.timeouts.Add(1) < slowDials:
		return "", false
	}
	return table.Unreachable, false
}

func (i *instance) takeIdle() *connection {
	i.idleMutex.Lock()
	defer i.idleMutex.Unlock()
	if len(i.idle) == 0 {
		return nil
	}
	c := i.idle[len(i.idle)-1]
	i.idle = i.idle[:len(i.idle)-1]
	return c
}

// keep takes back a connection, and closes one that has been idle for long.
func (i *instance) keep(c *connection, now time.Time) {
	c.lastUsed = now
	i.idleMutex.Lock()
	defer i.idleMutex.Unlock()
	if len(i.idle) > 0 && now.Sub(i.idle[0].lastUsed) > keepOwn {
		_ = i.idle[0].Close()
		i.idle = i.idle[1:]
	}
	i.idle = append(i.idle, c)
}

func (i *instance) closeIdle() {
	for c := i.takeIdle(); c != nil; c = i.takeIdle() {
		_ = c.Close()
	}
}
