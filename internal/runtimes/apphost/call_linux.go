package apphost

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Each call that waits has a socket as its first argument. Most go on with an address and its size.

func (n *notification) socketPath() string {
	return fmt.Sprintf("/proc/%d/fd/%d", n.thread, int32(n.arguments[0]))
}

// tcpSocket identifies the call's socket. It returns zero for another kind.
func (n *notification) tcpSocket() (inode uint64, _ error) {
	name := make([]byte, 32)
	size, err := unix.Getxattr(n.socketPath(), "system.sockprotoname", name)
	if err != nil || !strings.Contains(string(name[:size]), "TCP") {
		return 0, err
	}
	var info unix.Stat_t
	err = unix.Stat(n.socketPath(), &info)
	return info.Ino, err
}

// copySocket needs the right to trace the caller. Containers' default profiles refuse it all the same.
func (n *notification) copySocket() (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.thread))
	if err != nil {
		return 0, err
	}
	var pid int
	_, rest, _ := strings.Cut(string(status), "\nTgid:")
	if _, err := fmt.Sscan(rest, &pid); err != nil {
		return 0, err
	}
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, int(int32(n.arguments[0])), 0)
}

type memoryAccess = func(int, []unix.Iovec, []unix.RemoteIovec, uint) (int, error)

// transfer copies between data and what an argument points to.
func (n *notification) transfer(access memoryAccess, argument int, data []byte) error {
	local := []unix.Iovec{{Base: &data[0]}}
	local[0].SetLen(len(data))
	_, err := access(int(n.thread), local, []unix.RemoteIovec{{Base: uintptr(n.arguments[argument]), Len: len(data)}}, 0)
	return err
}

// The address is at these offsets of sockaddr_in and sockaddr_in6, after the family and the port.
const (
	ipv4At, ipv4End = 4, 8
	ipv6At, ipv6End = 8, 24
)

// address is not valid for a socket of another family than IP's.
func (n *notification) address() (none netip.AddrPort, _ error) {
	raw := make([]byte, min(uint32(n.arguments[2]), ipv6End))
	if len(raw) < ipv4End {
		return none, nil
	}
	if err := n.transfer(unix.ProcessVMReadv, 1, raw); err != nil {
		return none, err
	}
	switch family, port := binary.NativeEndian.Uint16(raw), binary.BigEndian.Uint16(raw[2:]); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[ipv4At:])), port), nil
	case family == unix.AF_INET6 && len(raw) == ipv6End:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[ipv6At:])), port), nil
	}
	return none, nil
}

// replaceAddress changes the caller's own copy, which must be of the same family.
func (n *notification) replaceAddress(address netip.AddrPort) error {
	return n.transfer(unix.ProcessVMWritev, 1, encodeAddress(address))
}

// returnAddress fills in the results of getsockname, whose third argument points to the size.
func (n *notification) returnAddress(address netip.AddrPort) error {
	raw := make([]byte, unix.SizeofSockaddrInet6)
	if address.Addr().Is4() {
		raw = raw[:unix.SizeofSockaddrInet4]
	}
	copy(raw, encodeAddress(address))
	room := make([]byte, 4)
	if n.transfer(unix.ProcessVMReadv, 2, room) != nil || int(binary.NativeEndian.Uint32(room)) < len(raw) {
		return unix.EINVAL
	}
	if err := n.transfer(unix.ProcessVMWritev, 1, raw); err != nil {
		return err
	}
	return n.transfer(unix.ProcessVMWritev, 2, binary.NativeEndian.AppendUint32(nil, uint32(len(raw))))
}

// encodeAddress leaves out what follows the address.
func encodeAddress(address netip.AddrPort) []byte {
	family, padding := uint16(unix.AF_INET), 0
	if !address.Addr().Is4() {
		family, padding = unix.AF_INET6, ipv6At-ipv4At
	}
	raw := binary.BigEndian.AppendUint16(binary.NativeEndian.AppendUint16(nil, family), address.Port())
	return append(append(raw, make([]byte, padding)...), address.Addr().AsSlice()...)
}

func socketAddress(address netip.AddrPort) unix.Sockaddr {
	if address.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

// boundAddress has the port zero for a socket that is not bound.
func boundAddress(socket int) netip.AddrPort {
	switch address, _ := unix.Getsockname(socket); address := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(address.Addr), uint16(address.Port))
	}
	return netip.AddrPort{}
}
