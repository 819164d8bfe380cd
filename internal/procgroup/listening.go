package procgroup

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"iter"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Listener is a TCP socket on which a process listens.
type Listener struct {
	Address netip.AddrPort
	pid     int
	// descriptor is its link in /proc, and target is what that reads.
	descriptor, target string
}

// IsOpen reports whether the process still has the socket. Without Linux's /proc, it can only tell whether that lives.
func (l *Listener) IsOpen() bool {
	if l.descriptor == "" {
		return unix.Kill(l.pid, 0) == nil
	}
	target, _ := os.Readlink(l.descriptor)
	return target == l.target
}

// Listening returns the sockets on which the other processes of the caller's group listen.
func Listening() (listeners []Listener) {
	if runtime.GOOS != "linux" {
		return listeningByLsof()
	}
	sockets := groupSockets()
	for target, address := range ListeningInNetwork() {
		if listener, ours := sockets[target]; ours {
			listener.Address = address
			listeners = append(listeners, listener)
		}
	}
	return listeners
}

// ListeningInNetwork yields every listening TCP socket of the caller's network, as its link in /proc reads. It needs
// Linux.
func ListeningInNetwork() iter.Seq2[string, netip.AddrPort] {
	return func(yield func(string, netip.AddrPort) bool) {
		for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
			text, _ := os.ReadFile(table)
			for line := range strings.Lines(string(text)) {
				const local, state, inode, listen = 1, 3, 9, "0A"
				fields := strings.Fields(line)
				if len(fields) <= inode || fields[state] != listen {
					continue
				}
				if !yield("socket:["+fields[inode]+"]", parseAddress(fields[local])) {
					return
				}
			}
		}
	}
}

func groupSockets() map[string]Listener {
	targets := map[string]Listener{}
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		pid, err := strconv.Atoi(process.Name())
		if group, _ := unix.Getpgid(pid); err != nil || pid == os.Getpid() || group != unix.Getpgrp() {
			continue
		}
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			targets[target] = Listener{pid: pid, descriptor: descriptor, target: target}
		}
	}
	return targets
}

// parseAddress reads "0100007F:1F90", whose host is in 32-bit words of the machine's byte order.
func parseAddress(text string) netip.AddrPort {
	host, port, _ := strings.Cut(text, ":")
	words, _ := hex.DecodeString(host)
	for i := 0; i+4 <= len(words); i += 4 {
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	address, _ := netip.AddrFromSlice(words)
	number, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(address, uint16(number))
}
