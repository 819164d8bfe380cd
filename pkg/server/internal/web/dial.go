package web

import (
	"context"
	"errors"
	"net"
	"syscall"
	"time"
)

const (
	// DialTimeout is short, which suits a peer that is being replaced.
	DialTimeout = 2 * time.Second
	// hostTimeout is how long the other machine may acknowledge nothing. Its kernel answers however busy
	// the program there is, so silence means that the machine or the way to it is gone.
	hostTimeout = 6 * time.Second
)

// Dial connects within the cluster. A node that is lost closes nothing, and by default its connections would hang
// for a quarter of an hour. These fail within seconds, with an error that HostIsGone recognises.
func Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return dial(ctx, network, address, DialTimeout)
}

// DialFar is Dial for a server that may be outside the cluster, where finding it and connecting can take longer.
func DialFar(ctx context.Context, network, address string) (net.Conn, error) {
	return dial(ctx, network, address, 30*time.Second)
}

func dial(ctx context.Context, network, address string, timeout time.Duration) (net.Conn, error) {
	const idle, interval = 2 * time.Second, time.Second
	dialer := net.Dialer{Timeout: timeout, KeepAliveConfig: net.KeepAliveConfig{
		Enable: true, Idle: idle, Interval: interval, Count: int((hostTimeout - idle) / interval),
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if tcp, ok := conn.(*net.TCPConn); ok && !tcp.RemoteAddr().(*net.TCPAddr).IP.IsLoopback() {
		limitRetransmissions(tcp)
	}
	return conn, err
}

// HostIsGone reports whether a dial or a connection has failed because nothing answers at its address.
func HostIsGone(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "dial" && failure.Timeout() ||
		errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}
