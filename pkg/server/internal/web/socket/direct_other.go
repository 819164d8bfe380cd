//go:build !linux

package socket

import "syscall"

// direct does nothing where system calls must go through the C library.
type direct struct{}

func (direct) open() {}

func peek(fd uintptr) error {
	var one [1]byte
	_, _, err := syscall.Recvfrom(int(fd), one[:], syscall.MSG_PEEK|syscall.MSG_DONTWAIT)
	return err
}
