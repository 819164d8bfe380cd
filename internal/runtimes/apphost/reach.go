package apphost

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"fission.local/fission/internal/procgroup"
)

// restartGrace is how long a server may stop listening, as while it reloads.
const restartGrace = 3 * time.Second

// access is how routers get to the server.
type access int

const (
	// overLoopback is for a router on this machine.
	overLoopback access = iota
	// overNetwork is for routers in other pods, which can reach only a server that listens on all addresses.
	overNetwork
	// throughRelay has them connect to this process.
	throughRelay
)

// servingPort is where requests go. A server that comes to listen on $PORT after all gets them there.
func (a *app) servingPort() uint16 {
	isOwn := func(l listener) bool { return l.real.Port() == a.port }
	if a.chosen != a.port && slices.ContainsFunc(a.ports.listening(), isOwn) {
		return a.port
	}
	return a.chosen
}

// directAddress is what ServerHeader says.
func (a *app) directAddress() string {
	switch reached := a.reached.Load(); {
	case a.access == overLoopback:
		return reached.String()
	case a.access == overNetwork && reached.Port() == a.chosen && a.outside.IsUnspecified():
		return ":" + strconv.Itoa(int(a.chosen))
	}
	return ""
}

// confirm reports whether a connection that a router has just made to an address is one to the server.
// If not, it brings directAddress up to date.
func (a *app) confirm(connected string) bool {
	if connected == "" {
		return false
	}
	if port := a.servingPort(); connected == a.directAddress() && port == a.reached.Load().Port() && a.holds(port) {
		return true
	}
	if connection, err := a.dial(); err == nil {
		connection.Close()
	}
	return false
}

// holds reports whether no other instance can be listening on a port. Where ports are not redirected, a fixed one
// is the command's only while its socket stays open.
func (a *app) holds(port uint16) bool {
	holder := a.holder.Load()
	return a.ports.isReserved(port) || holder != nil && holder.Address.Port() == port && holder.IsOpen()
}

// findHolder looks for the command's socket on a port, and reports whether there is one.
func (a *app) findHolder(port uint16) bool {
	for _, l := range procgroup.Listening() {
		if l.Address.Port() == port {
			a.holder.Store(&l)
			return true
		}
	}
	return false
}

// connect fails with ECONNREFUSED unless it is the command that listens on the port.
func (a *app) connect(port uint16) (*net.TCPConn, error) {
	if !a.holds(port) && !a.findHolder(port) {
		return nil, syscall.ECONNREFUSED
	}
	// "localhost" may mean either address to the server.
	hosts := []netip.Addr{loopback4(), netip.IPv6Loopback()}
	if holder := a.holder.Load(); holder != nil && holder.Address.Port() == port && holder.Address.Addr().IsLoopback() {
		hosts = []netip.Addr{holder.Address.Addr().Unmap()}
	}
	var failure error
	for _, host := range hosts {
		address := netip.AddrPortFrom(host, port)
		connection, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(address))
		switch {
		case err == nil && a.holds(port):
			a.reached.Store(&address)
			return connection, nil
		case err == nil:
			connection.Close()
			return nil, syscall.ECONNREFUSED
		case failure == nil:
			failure = err
		}
	}
	return nil, failure
}

func (a *app) answers(port uint16) bool {
	connection, err := a.connect(port)
	if err == nil {
		connection.Close()
	}
	return err == nil
}

// dial ends the instance if the server has gone while the command runs on, so that another takes its place.
func (a *app) dial() (*net.TCPConn, error) {
	for began := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		connection, err := a.connect(a.servingPort())
		if !errors.Is(err, syscall.ECONNREFUSED) {
			return connection, err
		}
		if time.Since(began) > restartGrace {
			exit(1, "the command's server has stopped listening on $PORT")
		}
	}
}
