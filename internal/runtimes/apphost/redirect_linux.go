package apphost

import (
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"

	"fission.local/fission/internal/confine"
)

// start starts a command whose TCP ports, whichever it asks for, are this instance's own and on loopback. That keeps
// ordinary servers off the network, but for the port that routers dial in a pod. It is no barrier to code that wants
// to get out.
func (a *app) start(command *exec.Cmd) error {
	return confine.OnOwnThread(func() error {
		if installed, err := installFilter(a.checksPort); err == nil {
			a.redirected.Store(true)
			r := &redirector{app: a, filter: installed, hasIPv6: sync.OnceValue(hasIPv6Loopback)}
			go func() {
				if err := installed.serve(r.decide); err != nil {
					exit(1, "cannot give the command its ports: %v", err)
				}
			}()
		}
		return command.Start()
	})
}

// redirector answers the command's calls on sockets.
type redirector struct {
	*app
	filter  filter
	hasIPv6 func() bool

	mu sync.Mutex
	// recent has the latest sockets, which is enough since a server sets one up in a few calls.
	recent [256]socket
	next   int
}

// socket is what is known of one of the command's.
type socket struct {
	inode       uint64
	onlyIPv6    bool
	asked, real netip.AddrPort
}

func (r *redirector) recall(inode uint64) socket {
	r.mu.Lock()
	defer r.mu.Unlock()
	for age := 1; age <= min(r.next, len(r.recent)); age++ {
		if known := r.recent[(r.next-age)%len(r.recent)]; known.inode == inode {
			return known
		}
	}
	return socket{inode: inode}
}

func (r *redirector) remember(s socket) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent[r.next%len(r.recent)] = s
	r.next++
}

func (r *redirector) decide(call *notification) error {
	switch call.number {
	case unix.SYS_BIND:
		return r.bind(call)
	case unix.SYS_CONNECT:
		return r.connect(call)
	case unix.SYS_GETSOCKNAME:
		return r.name(call)
	case unix.SYS_LISTEN:
		r.listen(call)
	case unix.SYS_SETSOCKOPT:
		r.noteOnlyIPv6(call)
	}
	return errProceed
}

func (r *redirector) noteOnlyIPv6(call *notification) {
	const valueArgument = 3
	value := make([]byte, 4)
	inode, err := call.tcpSocket()
	if err == nil && inode != 0 && call.transfer(unix.ProcessVMReadv, valueArgument, value) == nil {
		r.remember(socket{inode: inode, onlyIPv6: binary.NativeEndian.Uint32(value) != 0})
	}
}

func (r *redirector) bind(call *notification) error {
	asked, err := call.address()
	// A socket that asks for any port usually goes on to connect, which it could not from loopback.
	if err == nil && asked.Port() == 0 {
		return errProceed
	}
	inode, socketErr := call.tcpSocket()
	if errors.Join(err, socketErr) != nil {
		return r.miss(call)
	}
	if inode == 0 {
		return errProceed
	}
	port, err := r.ports.realFor(asked.Port())
	if err != nil {
		return unix.EADDRINUSE
	}
	s := r.recall(inode)
	host := onLoopback(asked.Addr(), s.onlyIPv6)
	if host == netip.IPv6Loopback() && asked.Addr().IsUnspecified() && !r.hasIPv6() {
		host = asked.Addr() // With IPv6 turned off, nothing reaches it.
	}
	if r.access == overNetwork && asked.Addr().IsUnspecified() && (asked.Port() == r.port || asked.Port() == r.stated) {
		host = asked.Addr() // Whoever reaches the pod reaches this listener anyway, through the instance's own address.
	}
	s.asked, s.real = asked, netip.AddrPortFrom(host, port)
	r.remember(s)
	if s.real == asked {
		return errProceed
	}
	return r.redirect(call, s.real, func(socket int, address unix.Sockaddr) error {
		if boundAddress(socket) == s.real { // A signal made the caller ask again.
			return nil
		}
		return unix.Bind(socket, address)
	})
}

func (r *redirector) connect(call *notification) error {
	asked, err := call.address()
	if err != nil || !asked.IsValid() {
		return errProceed
	}
	destination := r.ports.destination(asked)
	if destination == asked {
		return errProceed
	}
	if inode, err := call.tcpSocket(); err != nil || inode == 0 {
		return errProceed
	}
	return r.redirect(call, destination, unix.Connect)
}

// redirect makes a call with another address, on a copy of its socket. Where a container allows no copy, it changes
// the address in the caller's memory, which is safe only while the caller cannot move on.
func (r *redirector) redirect(call *notification, to netip.AddrPort, perform func(int, unix.Sockaddr) error) error {
	socket, err := call.copySocket()
	if err == nil {
		defer unix.Close(socket)
	}
	switch {
	case !r.filter.isWaiting(call):
		return errProceed
	case err == nil:
		return perform(socket, socketAddress(to))
	case r.filter.holdsCallers && call.replaceAddress(to) == nil:
		return errProceed
	}
	return r.miss(call)
}

// miss lets a call go ahead that could not be redirected.
func (r *redirector) miss(call *notification) error {
	if call.number == unix.SYS_BIND && r.filter.isWaiting(call) {
		r.redirected.Store(false)
		if inode, err := call.tcpSocket(); err == nil {
			r.remember(socket{inode: inode})
		}
	}
	return errProceed
}

func (r *redirector) listen(call *notification) {
	inode, err := call.tcpSocket()
	if err != nil || inode == 0 {
		return
	}
	if s := r.recall(inode); s.real.IsValid() {
		r.ports.addListener(s.asked, s.real)
		return
	}
	// It left its port to the system, and is bound already. It can still be tied to the loopback device.
	if socket, err := call.copySocket(); err == nil {
		defer unix.Close(socket)
		if boundAddress(socket).Addr().IsUnspecified() && r.filter.isWaiting(call) {
			_ = unix.BindToDevice(socket, "lo")
		}
	}
}

// name answers getsockname with the port that the socket asked for.
func (r *redirector) name(call *notification) error {
	inode, err := call.tcpSocket()
	s := r.recall(inode)
	if err != nil || s.asked.Port() == s.real.Port() || !r.filter.isWaiting(call) ||
		call.returnAddress(netip.AddrPortFrom(s.real.Addr(), s.asked.Port())) != nil {
		return errProceed
	}
	return nil
}

func hasIPv6Loopback() bool {
	probe, err := net.ListenPacket("udp6", "[::1]:0")
	return err == nil && probe.Close() == nil
}
