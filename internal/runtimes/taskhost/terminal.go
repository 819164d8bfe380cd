package taskhost

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"fission.local/fission/pkg/server/api"
)

// The agent opens a task's pseudo-terminal, since a process that may open one may open those of the machine's users
// too. Both ends come over the control socket, with one byte that precedes the load call of every task.

const controlFD = 4

type terminal struct {
	// fd is that of ours. Asking the file for it would end its deadlines.
	fd           int
	ours, theirs *os.File
}

// SendTerminal is the agent's side. It sends the byte alone if no terminal is needed.
func SendTerminal(control *net.UnixConn, needed bool) error {
	var rights []byte
	if needed {
		ours, theirs, err := pty.Open()
		if err != nil {
			return fmt.Errorf("opening a terminal: %w", err)
		}
		defer ours.Close()
		defer theirs.Close()
		rights = syscall.UnixRights(int(ours.Fd()), int(theirs.Fd()))
	}
	_, _, err := control.WriteMsgUnix([]byte{'\n'}, rights, nil)
	return err
}

// receiveTerminal returns nil if none was sent.
func receiveTerminal() (*terminal, error) {
	rights := make([]byte, syscall.CmsgSpace(2*4))
	_, size, _, _, err := syscall.Recvmsg(controlFD, make([]byte, 1), rights, 0)
	if err != nil || size == 0 {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if err != nil {
		return nil, err
	}
	ends, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	err = cmp.Or(syscall.SetNonblock(ends[0], true), syscall.SetNonblock(ends[1], false))
	return &terminal{ends[0], os.NewFile(uintptr(ends[0]), "terminal"), os.NewFile(uintptr(ends[1]), "tty")}, err
}

// resize leaves the size as it is if it fails.
func (t *terminal) resize(size *api.Terminal) {
	_ = unix.IoctlSetWinsize(t.fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
}
