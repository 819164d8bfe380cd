package apphost

import (
	"errors"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// notification is the kernel's seccomp_notif: a system call that waits for an answer.
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	arguments [6]uint64
}

// response is the kernel's seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// filter has the calls that choose a socket's addresses wait for an answer.
type filter struct {
	fd int
	// holdsCallers is set if no signal lets a caller go on once its call has been received.
	holdsCallers bool
}

// installFilter applies to this thread, and to all that it starts. With names, getsockname waits too.
func installFilter(names bool) (filter, error) {
	architecture := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if architecture == 0 {
		return filter{}, errors.ErrUnsupported
	}
	// These are offsets in seccomp_data.
	const number, arch, secondArgument, thirdArgument = 0, 4, 24, 32
	load := func(offset uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
	}
	// A jump counts the instructions that it skips.
	jump := func(value uint32, ifEqual, ifNot uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: value, Jt: ifEqual, Jf: ifNot}
	}
	further := uint32(unix.SYS_BIND)
	if names {
		further = unix.SYS_GETSOCKNAME
	}
	instructions := []unix.SockFilter{
		load(arch), jump(architecture, 0, 11),
		load(number), jump(further, 8, 0),
		jump(unix.SYS_BIND, 7, 0), jump(unix.SYS_LISTEN, 6, 0), jump(unix.SYS_CONNECT, 5, 0),
		jump(unix.SYS_SETSOCKOPT, 0, 5),
		load(secondArgument), jump(unix.IPPROTO_IPV6, 0, 3),
		load(thirdArgument), jump(unix.IPV6_V6ONLY, 0, 1),
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := &unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return filter{}, err
	}
	// The last flag has no effect here. A kernel that knows it can also let a call go ahead as it is.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW |
		unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH
	var errno unix.Errno
	for _, holding := range []uintptr{unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, 0} {
		var fd uintptr
		fd, _, errno = unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags|holding,
			uintptr(unsafe.Pointer(program)))
		if errno == 0 {
			return filter{int(fd), holding != 0}, nil
		}
	}
	return filter{}, errno
}

func (f filter) control(request uintptr, argument unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(f.fd), request, uintptr(argument)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// errProceed answers a call by letting the kernel carry it out.
var errProceed = errors.New("proceed")

// serve answers each call with what decide returns: nil, an Errno, or errProceed.
func (f filter) serve(decide func(*notification) error) error {
	for {
		call := new(notification)
		switch err := f.control(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(call)); {
		case errors.Is(err, unix.ENOENT): // Its caller was interrupted, or has ended.
			if f.hasNoCallers() {
				return nil
			}
		case err != nil:
			return err
		default:
			go f.answer(call, decide)
		}
	}
}

func (f filter) hasNoCallers() bool {
	events := []unix.PollFd{{Fd: int32(f.fd)}}
	_, err := unix.Poll(events, 0)
	return err == nil && events[0].Revents&unix.POLLHUP != 0
}

func (f filter) answer(call *notification, decide func(*notification) error) {
	answer := &response{id: call.id}
	err := decide(call)
	if errno, failed := errors.AsType[unix.Errno](err); failed {
		answer.errno = -int32(errno)
	} else if err != nil {
		answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	}
	_ = f.control(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(answer)) // Its caller may have gone.
}

// isWaiting confirms that what was read of a thread's was read of the caller's.
func (f filter) isWaiting(call *notification) bool {
	return f.control(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&call.id)) == nil
}
