package apphost

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"
)

const (
	// Ports come from below the range that systems hand out by themselves, so none is taken while a command starts.
	firstPort, portCount = 20000, 10000
	// maxPorts bounds those that one instance holds.
	maxPorts = 64
)

// ports gives each port that a command asks for a real one of this instance's own.
type ports struct {
	mu        sync.Mutex
	real      map[uint16]uint16
	listeners []listener
	// reservations are kept open for the life of the process.
	reservations []net.PacketConn
}

// listener is a socket on which the command has begun to listen.
type listener struct {
	asked, real netip.AddrPort
	since       time.Time
}

// realFor returns the same port each time. One that is real already stays as it is.
func (p *ports) realFor(asked uint16) (uint16, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if port := p.real[asked]; port != 0 {
		return port, nil
	}
	if len(p.reservations) >= maxPorts {
		return 0, syscall.EADDRINUSE
	}
	port, err := p.reserve()
	if err == nil {
		p.real[asked], p.real[port] = port, port
	}
	return port, err
}

// isReserved reports whether realFor has given out a port.
func (p *ports) isReserved(port uint16) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.real[port] == port
}

// reserve finds a free TCP port. The command must bind that itself, so the UDP port of the same number is held
// instead. It keeps every other instance on this machine from choosing the same one.
func (p *ports) reserve() (_ uint16, err error) {
	for range 1000 {
		port := uint16(firstPort + rand.IntN(portCount))
		if p.real[port] != 0 {
			continue
		}
		var reservation net.PacketConn
		if reservation, err = net.ListenPacket("udp4", fmt.Sprintf("127.0.0.1:%d", port)); err != nil {
			continue
		}
		var probe net.Listener
		if probe, err = net.Listen("tcp", fmt.Sprintf(":%d", port)); err == nil {
			p.reservations = append(p.reservations, reservation)
			return port, probe.Close()
		}
		reservation.Close()
	}
	return 0, fmt.Errorf("finding a free port for the command: %w", err)
}

func (p *ports) addListener(asked, real netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := slices.ContainsFunc(p.listeners, func(l listener) bool { return l.asked == asked && l.real == real })
	if !known && len(p.listeners) < 4*maxPorts {
		p.listeners = append(p.listeners, listener{asked, real, time.Now()})
	}
}

// listening returns a list that the caller must not change, the oldest first.
func (p *ports) listening() []listener {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clip(p.listeners)
}

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// mappedLoopback is how an IPv6 socket names 127.0.0.1.
func mappedLoopback() netip.Addr { return netip.AddrFrom16(loopback4().As16()) }

// onLoopback returns where a socket listens in place of the address that it asked for. It can have only one address, so
// one that asks for both kinds gets IPv4's, which every machine has.
func onLoopback(asked netip.Addr, onlyIPv6 bool) netip.Addr {
	switch {
	case asked.Is4():
		return loopback4()
	case asked.Is4In6(), asked.IsUnspecified() && !onlyIPv6:
		return mappedLoopback()
	}
	return netip.IPv6Loopback()
}

// destination returns where a connection goes, so that a command that calls itself finds its own listeners.
func (p *ports) destination(asked netip.AddrPort) netip.AddrPort {
	host := asked.Addr().Unmap()
	if !host.IsLoopback() && !host.IsUnspecified() {
		return asked
	}
	found := asked
	for _, l := range p.listening() {
		if l.asked.Port() != asked.Port() && l.real.Port() != asked.Port() {
			continue
		}
		if host.Is6() && l.real.Addr() == mappedLoopback() {
			return l.real
		}
		found = netip.AddrPortFrom(onLoopback(asked.Addr(), true), l.real.Port())
	}
	return found
}
