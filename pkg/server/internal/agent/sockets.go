package agent

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
)

const (
	// maxSocketFolder leaves room for a name within macOS's 104 bytes for a socket's path.
	maxSocketFolder = 90
	socketPrefix    = "fission-sockets-"
)

// socketFolder is a private folder with a path short enough for Unix sockets.
type socketFolder struct {
	// home is the folder or, if its path is too long, a link to it.
	home, path string
	count      atomic.Uint64
}

// openSocketFolder falls back on a folder in short.
func openSocketFolder(dir, short string) (*socketFolder, error) {
	home, err := filepath.Abs(filepath.Join(dir, "sockets"))
	if err != nil {
		return nil, err
	}
	folder := &socketFolder{home: home, path: home}
	folder.remove()
	if len(home) <= maxSocketFolder {
		return folder, os.Mkdir(home, 0o700)
	}
	if folder.path, err = os.MkdirTemp(short, socketPrefix); err != nil {
		return nil, err
	}
	return folder, os.Symlink(folder.path, home)
}

func (f *socketFolder) remove() {
	if target, err := os.Readlink(f.home); err == nil && strings.HasPrefix(filepath.Base(target), socketPrefix) {
		_ = os.RemoveAll(target)
	}
	_ = os.RemoveAll(f.home)
}

func (f *socketFolder) listen() (net.Listener, error) { return net.Listen("unix", f.newPathIn(f.path)) }

// newPathIn takes the folder itself, or one in it. It returns a path that is never used again.
func (f *socketFolder) newPathIn(dir string) string {
	return filepath.Join(dir, strconv.FormatUint(f.count.Add(1), 36))
}

// detach closes a listener and returns a copy of its descriptor. Once that is handed on, only the runtime holds
// the socket, so connections to a dead one are refused and not queued.
func detach(listener net.Listener) (*os.File, error) {
	defer listener.Close()
	if socket, ok := listener.(*net.UnixListener); ok {
		socket.SetUnlinkOnClose(false)
	}
	if socket, ok := listener.(interface{ File() (*os.File, error) }); ok {
		return socket.File()
	}
	return nil, errors.New("the listener has no descriptor")
}

func socketPair() (ours *net.UnixConn, theirs *os.File, err error) {
	// macOS cannot mark descriptors as it makes them, so no child may start in between.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer file.Close()
	connection, err := net.FileConn(file)
	if err != nil {
		theirs.Close()
		return nil, nil, err
	}
	return connection.(*net.UnixConn), theirs, nil
}
