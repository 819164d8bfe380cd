package apphost

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"fission.local/fission/internal/procgroup"
)

const (
	// Ports come from below the range that systems hand out by themselves, so none is taken while a command starts.
	firstPort, portCount = 20000, 10000
	// A command that has listened only on other ports for this share of its time to start is given up.
	wrongPortShare = 8
	// restartGrace is how long a server may stop listening, as while it reloads.
	restartGrace = 3 * time.Second
)

// reservation is kept open for the life of the process.
var reservation net.PacketConn

// reservePort finds a free TCP port. The command must bind that itself, so the UDP port of the same number is held
// instead. It keeps every other instance on this machine from choosing the same one.
func reservePort() (port int, err error) {
	for range 1000 {
		port = firstPort + rand.IntN(portCount)
		if reservation, err = net.ListenPacket("udp4", fmt.Sprintf("127.0.0.1:%d", port)); err != nil {
			continue
		}
		var listener net.Listener
		if listener, err = net.Listen("tcp", fmt.Sprintf(":%d", port)); err == nil {
			return port, listener.Close()
		}
		reservation.Close()
	}
	return 0, fmt.Errorf("finding a free port for the command: %w", err)
}

// app is the server that the command starts.
type app struct {
	port     int
	listened atomic.Bool
}

// connect tries both loopback addresses, since "localhost" may mean either to the server.
func (a *app) connect() (net.Conn, error) {
	connection, err := net.Dial("tcp4", net.JoinHostPort("127.0.0.1", strconv.Itoa(a.port)))
	if err != nil {
		if connection, err := net.Dial("tcp6", net.JoinHostPort("::1", strconv.Itoa(a.port))); err == nil {
			return connection, nil
		}
	}
	return connection, err
}

// awaitListening returns once the server takes connections. The agent bounds the wait, but a server that has settled
// on another port is reported sooner.
func (a *app) awaitListening(wrongPortLimit time.Duration) {
	began := time.Now()
	for checked, noPort := began, began; ; time.Sleep(time.Millisecond + time.Since(began)/100) {
		if connection, err := a.connect(); err == nil {
			connection.Close()
			a.listened.Store(true)
			return
		}
		if time.Since(checked) < time.Second {
			continue
		}
		checked = time.Now()
		if others := procgroup.Listening(); len(others) == 0 {
			noPort = checked
		} else if checked.Sub(noPort) > wrongPortLimit {
			exit(1, "the command listens on %s, and not on $PORT (%d) of localhost; have it read the variable PORT. "+
				"If it only needs more time, raise --specializationtimeout", others[0], a.port)
		}
	}
}

// dial ends the instance if the server has gone while the command runs on, so that another takes its place.
func (a *app) dial(context.Context, string, string) (net.Conn, error) {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		connection, err := a.connect()
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return connection, err
		}
		if time.Since(began) > restartGrace {
			exit(1, "the command's server has stopped listening on $PORT")
		}
	}
}
