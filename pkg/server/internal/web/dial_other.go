//go:build !linux

package web

import "net"

// limitRetransmissions is not needed outside pods, where all components share one machine.
func limitRetransmissions(*net.TCPConn) {}
