package local

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"fission.local/fission/pkg/server"
)

// The command that starts a server gives it the router's listening socket. In a restart that is the socket of the
// server before, so the port is never closed, and connections wait in it for the new server.

// handoverSocket is where a server gives that socket away, in the cluster's folder.
const handoverSocket = "handover.sock"

// handOverPort gives the router's socket to the first who asks, and then stops the server. It closes the file when ctx
// ends, or the port would stay open after the router has closed it.
func handOverPort(ctx context.Context, port *os.File, stop context.CancelCauseFunc) error {
	_ = os.Remove(handoverSocket)
	// The path is relative to the working directory, as a whole one may be too long for a socket.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: handoverSocket})
	if err != nil {
		return errors.Join(err, port.Close())
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		defer port.Close()
		if taker, err := listener.AcceptUnix(); err == nil {
			defer taker.Close()
			stop(server.ErrReplaced)
			_, _, _ = taker.WriteMsgUnix([]byte{1}, syscall.UnixRights(portFD), nil) // Without it, the taker listens anew.
		}
	}()
	return nil
}

// takePort is the other end of handOverPort.
func (e embedded) takePort() (*os.File, error) {
	short, err := os.MkdirTemp("/tmp", "fission-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(short)
	link := filepath.Join(short, handoverSocket)
	if err := os.Symlink(filepath.Join(e.dir, handoverSocket), link); err != nil {
		return nil, err
	}
	giver, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: link})
	if err != nil {
		return nil, err
	}
	defer giver.Close()
	_ = giver.SetDeadline(time.Now().Add(answerTime))
	rights := make([]byte, syscall.CmsgSpace(4))
	_, size, _, _, err := giver.ReadMsgUnix(make([]byte, 1), rights)
	messages, _ := syscall.ParseSocketControlMessage(rights[:max(size, 0)])
	if len(messages) == 0 {
		return nil, cmp.Or(err, errors.New("the server sent no socket"))
	}
	descriptors, err := syscall.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(descriptors[0]), "port"), nil
}

// stopAndListen stops the server that is running, if any, and returns a socket that listens at the address.
func (e embedded) stopAndListen(
	ctx context.Context, running *record, address string, progress Progress,
) (*os.File, error) {
	if running == nil {
		if err := e.down(ctx, progress); err != nil {
			return nil, err
		}
		return listen(address)
	}
	var port *os.File
	if running.Launch.Config.RouterAddress == address {
		port, _ = e.takePort()
	}
	stopped := make(chan error, 1)
	go func() { stopped <- e.down(ctx, progress) }()
	// A server that hands nothing over closes its port as it begins to drain. Callers are refused until it is open again.
	for ; port == nil && len(stopped) == 0; time.Sleep(200 * time.Microsecond) {
		port, _ = listen(address)
	}
	if err := <-stopped; err != nil {
		_ = port.Close()
		return nil, err
	}
	if port == nil {
		return listen(address)
	}
	return port, nil
}

func listen(address string) (*os.File, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.(*net.TCPListener).File()
}
