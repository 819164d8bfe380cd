package apphost

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"fission.local/fission/internal/procgroup"
)

const (
	// A command that has listened only on doubtful ports for this share of its time to start is waited for no longer.
	wrongPortShare = 8
	// firstAnyPort begins the range from which a system picks for a socket that asks for any port.
	firstAnyPort = 32768
)

// app is the server that the command starts.
type app struct {
	// uid is the function's.
	uid    string
	access access
	// slots, if set, has one element for each request that the server is at work on.
	slots chan struct{}
	ports ports
	// port is $PORT, and stated is the function's own value of that variable, if it has one.
	port, stated uint16
	// namesPort is set if the command line passes $PORT on.
	namesPort bool
	// checksPort is set for Node, whose clusters fail unless a socket says that it has the port that it asked for.
	// Others are spared the cost of that at each connection.
	checksPort bool
	// redirected is set while every port that the command has asked for has become a real one of this instance's own.
	redirected atomic.Bool
	// chosen is the real port on which the server was found. It is set before listened.
	chosen   uint16
	listened atomic.Bool
	// outside is the result of outsideAddress at that time.
	outside netip.Addr
	// reached is where the server last took a connection from this process.
	reached atomic.Pointer[netip.AddrPort]
	// holder is the server's socket, if that is on a port which is not reserved.
	holder atomic.Pointer[procgroup.Listener]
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
	if a.answers(a.port) {
		return a.port
	}
	likeliest := slices.SortedStableFunc(slices.Values(a.ports.listening()), func(l, other listener) int {
		return cmp.Compare(a.patience(l, wrongPortLimit), a.patience(other, wrongPortLimit))
	})
	for _, l := range likeliest {
		if time.Since(l.since) < a.patience(l, wrongPortLimit) {
			break
		}
		if a.answers(l.real.Port()) {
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
			a.outside = a.outsideAddress()
			a.listened.Store(true)
			return
		}
		if time.Since(checked) < 500*time.Millisecond {
			continue
		}
		checked = time.Now()
		others := procgroup.Listening()
		for _, other := range others {
			if !a.redirected.Load() && other.Address.Port() < firstAnyPort {
				a.ports.addListener(other.Address, other.Address)
			}
		}
		if len(others) == 0 || len(a.ports.listening()) > 0 {
			noPort = checked
		} else if checked.Sub(noPort) > wrongPortLimit {
			exit(1, "the command listens on %s, and not on $PORT (%d) of localhost; have it read the variable PORT. "+
				"If it only needs more time, raise --specializationtimeout", others[0].Address, a.port)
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
