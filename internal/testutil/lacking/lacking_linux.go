// Package lacking starts programs as on a kernel that lacks some system calls.
package lacking

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"fission.local/fission/internal/confine"
)

// Calls does work for whose processes, and theirs, these calls fail with ENOSYS.
func Calls(numbers []uint32, work func() error) error {
	instructions := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}}
	for _, number := range numbers {
		instructions = append(instructions,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)})
	}
	instructions = append(instructions, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := &unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	return confine.OnOwnThread(func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW,
			uintptr(unsafe.Pointer(program)))
		if errno != 0 {
			return errno
		}
		return work()
	})
}
