package lease

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"fission.local/fission/pkg/server/internal/web"
)

const (
	// leaderWait is how long a connection waits for a leader. It covers a takeover and the new leader's start.
	leaderWait = 45 * time.Second
	// A replica that is told to stop accepts for linger, while its Service drops it, and then forwards for grace.
	linger, grace = 2 * time.Second, 8 * time.Second
)

// Forward joins each connection to the leader, which may be this replica, until ctx ends.
func Forward(ctx context.Context, listener net.Listener, leader func() string) {
	context.AfterFunc(ctx, func() { time.AfterFunc(linger, func() { _ = listener.Close() }) })
	var open sync.WaitGroup
	for {
		if conn, err := listener.Accept(); err == nil {
			open.Go(func() { join(conn, leader) })
		} else if ctx.Err() != nil {
			break
		} else {
			time.Sleep(pollInterval) // The process is out of descriptors.
		}
	}
	waiting, closed := context.WithTimeout(context.WithoutCancel(ctx), grace)
	go func() { open.Wait(); closed() }()
	<-waiting.Done()
}

func join(caller net.Conn, leader func() string) {
	defer caller.Close()
	for began := time.Now(); time.Since(began) < leaderWait; time.Sleep(100 * time.Millisecond) {
		conn, err := dial(leader)
		if err != nil {
			continue
		}
		go func() {
			_, _ = io.Copy(conn, caller)
			_ = conn.Close()
		}()
		_, _ = io.Copy(caller, conn)
		return
	}
}

// dial gives up on a leader that does not answer as soon as there is another.
func dial(leader func() string) (net.Conn, error) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	address := leader()
	go func() {
		for ctx.Err() == nil && leader() == address {
			time.Sleep(100 * time.Millisecond)
		}
		cancel()
	}()
	return web.Dial(ctx, "tcp", address)
}
