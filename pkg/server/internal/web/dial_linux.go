package web

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmissions covers what keep-alive probes do not: they are not sent while data is unacknowledged.
// TCP_USER_TIMEOUT would also end a connection whose reader is only slow, so it is set only while data is being resent.
func limitRetransmissions(conn *net.TCPConn) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return
	}
	var limited bool
	var check func()
	check = func() {
		closed := raw.Control(func(fd uintptr) {
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			if err != nil || limited == (info.Retransmits > 0) {
				return
			}
			var limit time.Duration
			if limited = !limited; limited {
				limit = hostTimeout
			}
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
		if closed == nil {
			time.AfterFunc(hostTimeout/3, check)
		}
	}
	time.AfterFunc(hostTimeout/3, check)
}
