package apphost

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"fission.local/fission/internal/procgroup"
)

const (
	// A command that has listened only on doubtful ports for this share of its time to start is waited for no longer.
	wrongPortShare = 8
	// restartGrace is how long a server may stop listening, as while it reloads.
	restartGrace = 3 * time.Second
	// firstAnyPort begins the range from which a system picks for a socket that asks for any port.
	firstAnyPort = 32768
)

// app is the server that the command starts.
type app struct {
	ports ports
	// port is $PORT, and stated is the function's own value of that variable, if it has one.
	port, stated uint16
	// namesPort is set if the command line passes $PORT on.
	namesPort bool
	// checksPort is set for Node, whose clusters fail unless a socket says that it has the port that it asked for.
	// Others are spared the cost of that at each connection.
	checksPort bool
	// redirected is set while every port that the command has asked for has become a real one on loopback.
	redirected atomic.Bool
	// chosen is the real port on which the server was found. It is set before listened.
	chosen   uint16
	listened atomic.Bool
}

// patience is how long after a listener has opened that is taken for the app's, unless a likelier one comes.
// A server's metrics or debugger may well listen first.
func (a *app) patience(l listener, most time.Duration) time.Duration {
	usual := []uint16{80, 3000, 3001, 4000, 4200, 4321, 4567, 5000, 5001, 7860, 8000, 8080, 8501, 8888, 9292}
	aside := []uint16{2112, 2345, 5005, 5678, 6060, 9090, 9091, 9100, 9229, 9464}
	switch port := l.asked.Port(); {
	case port == a.port || port == a.stated:
		return 0
	case a.namesPort || slices.Contains(aside, port):
		return most
	case !slices.Contains(usual, port):
		return min(2*time.Second, most)
	case l.asked.Addr().IsLoopback():
		return min(500*time.Millisecond, most)
	}
	return min(100*time.Millisecond, most)
}

// find returns the port of the app's server, or zero if that is not clear yet.
func (a *app) find(wrongPortLimit time.Duration) uint16 {
	if answers(a.port) {
		return a.port
	}
	likeliest := slices.SortedStableFunc(slices.Values(a.ports.listening()), func(l, other listener) int {
		return cmp.Compare(a.patience(l, wrongPortLimit), a.patience(other, wrongPortLimit))
	})
	for _, l := range likeliest {
		if time.Since(l.since) < a.patience(l, wrongPortLimit) {
			break
		}
		if answers(l.real.Port()) {
			return l.real.Port()
		}
	}
	return 0
}

// awaitListening returns once the server takes connections. The agent bounds the wait, but a server that has left
// the choice of its port to the system is reported sooner.
func (a *app) awaitListening(wrongPortLimit time.Duration) {
	began := time.Now()
	for checked, noPort := began, began; ; time.Sleep(time.Millisecond + time.Since(began)/100) {
		if a.chosen = a.find(wrongPortLimit); a.chosen != 0 {
			a.listened.Store(true)
			return
		}
		if time.Since(checked) < 500*time.Millisecond {
			continue
		}
		checked = time.Now()
		others := procgroup.Listening()
		for _, address := range others {
			if !a.redirected.Load() && address.Port() < firstAnyPort {
				a.ports.addListener(address, address)
			}
		}
		if len(others) == 0 || len(a.ports.listening()) > 0 {
			noPort = checked
		} else if checked.Sub(noPort) > wrongPortLimit {
			exit(1, "the command listens on %s, and not on $PORT (%d) of localhost; have it read the variable PORT. "+
				"If it only needs more time, raise --specializationtimeout", others[0], a.port)
		}
	}
}

// address is where requests go. A server that comes to listen on $PORT after all gets them there.
func (a *app) address() string {
	port, isOwn := a.chosen, func(l listener) bool { return l.real.Port() == a.port }
	if port != a.port && slices.ContainsFunc(a.ports.listening(), isOwn) {
		port = a.port
	}
	return "localhost:" + strconv.Itoa(int(port))
}

// connect tries both loopback addresses, since "localhost" may mean either to the server.
func connect(port uint16) (net.Conn, error) {
	connection, err := net.Dial("tcp4", netip.AddrPortFrom(loopback4(), port).String())
	if err != nil {
		if connection, err := net.Dial("tcp6", netip.AddrPortFrom(netip.IPv6Loopback(), port).String()); err == nil {
			return connection, nil
		}
	}
	return connection, err
}

func answers(port uint16) bool {
	connection, err := connect(port)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

// dial ends the instance if the server has gone while the command runs on, so that another takes its place.
func dial(_ context.Context, _, address string) (net.Conn, error) {
	_, text, _ := net.SplitHostPort(address)
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		connection, err := connect(parsePort(text))
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return connection, err
		}
		if time.Since(began) > restartGrace {
			exit(1, "the command's server has stopped listening on $PORT")
		}
	}
}

// parsePort returns zero for anything else.
func parsePort(text string) uint16 {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0
	}
	return uint16(port)
}
