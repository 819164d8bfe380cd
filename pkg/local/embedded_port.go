package local

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"fission.local/fission/pkg/server"
)

// The command that starts a server gives it the router's listening sockets. In a restart those are the sockets of the
// server before, so the ports are never closed, and connections wait in them for the new server.

// handoverSocket is where those sockets are given away, in the cluster's folder.
const handoverSocket = "handover.sock"

// ports are listening sockets, in the order of a config's Addresses. One that is missing is nil.
type ports []*os.File

func (p ports) close() {
	for _, port := range p {
		_ = port.Close()
	}
}

// open listens at the addresses whose sockets are missing, and returns the first failure.
func (p ports) open(addresses []string) (first error) {
	for i, address := range addresses {
		if p[i] != nil {
			continue
		}
		var err error
		if p[i], err = listen(address); err != nil && first == nil {
			first = explainPort(address, err)
		}
	}
	return first
}

func listen(address string) (*os.File, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	return listener.(*net.TCPListener).File()
}

// offer gives the sockets to the first who asks at a path before ctx ends. It calls taken before it sends them, and
// done in any case.
func (p ports) offer(ctx context.Context, path string, taken, done func()) error {
	_ = os.Remove(path)
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		done()
		return err
	}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		defer done()
		taker, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		defer taker.Close()
		_ = listener.Close() // This removes the path, which the taker is about to use.
		taken()
		_, _, _ = taker.WriteMsgUnix([]byte{1}, syscall.UnixRights(p.descriptors()...), nil) // Or the taker listens anew.
	}()
	return nil
}

// descriptors avoids File.Fd, which would make a socket block for all who share it.
func (p ports) descriptors() (all []int) {
	for _, port := range p {
		if raw, err := port.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { all = append(all, int(fd)) })
		}
	}
	return all
}

// handOverPorts gives a server's sockets to the first who asks, and then stops the server. It closes the files when
// ctx ends, or the ports would stay open after the router has closed them.
func handOverPorts(ctx context.Context, given ports, stop context.CancelCauseFunc) error {
	// The path is relative to the working directory, as a whole one may be too long for a socket.
	return given.offer(ctx, handoverSocket, func() { stop(server.ErrReplaced) }, given.close)
}

// atHandover calls use with a path of the handover socket that is short enough for one.
func (e embedded) atHandover(use func(path string) error) error {
	short, err := os.MkdirTemp("/tmp", "fission-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(short)
	if err := os.Symlink(e.dir, filepath.Join(short, "dir")); err != nil {
		return err
	}
	return use(filepath.Join(short, "dir", handoverSocket))
}

// takePorts is the other end of offer. The giver's sockets are for the addresses in offered. It keeps those that are
// wanted, and has none if nobody offers any.
func (e embedded) takePorts(offered, wanted []string) ports {
	taken := make(ports, len(wanted))
	_ = e.atHandover(func(path string) error {
		descriptors, err := receive(path, len(offered))
		for i, fd := range descriptors {
			port := os.NewFile(uintptr(fd), "port")
			if i < len(offered) && slices.Contains(wanted, offered[i]) {
				taken[slices.Index(wanted, offered[i])] = port
			} else {
				_ = port.Close()
			}
		}
		return err
	})
	return taken
}

func receive(path string, count int) (descriptors []int, _ error) {
	giver, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	defer giver.Close()
	_ = giver.SetDeadline(time.Now().Add(answerTime))
	rights := make([]byte, syscall.CmsgSpace(4*count))
	_, size, _, _, err := giver.ReadMsgUnix(make([]byte, 1), rights)
	messages, _ := syscall.ParseSocketControlMessage(rights[:max(size, 0)])
	if len(messages) == 0 {
		return nil, errors.Join(err, errors.New("no socket was sent"))
	}
	return syscall.ParseUnixRights(&messages[0])
}

// stopAndListen stops the server that is running, if any, and returns sockets that listen at the addresses.
func (e embedded) stopAndListen(
	ctx context.Context, running *record, addresses []string, progress Progress,
) (ports, error) {
	taken := make(ports, len(addresses))
	if running != nil {
		offered := running.Launch.Config.Addresses()
		if slices.ContainsFunc(offered, func(address string) bool { return slices.Contains(addresses, address) }) {
			taken = e.takePorts(offered, addresses)
		}
	}
	stopped := make(chan error, 1)
	go func() { stopped <- e.down(ctx, progress) }()
	// A server that hands nothing over closes its port as it begins to drain. Callers are refused until it is open again.
	for running != nil && len(stopped) == 0 && taken.open(addresses) != nil {
		time.Sleep(200 * time.Microsecond)
	}
	err := <-stopped
	if err == nil {
		err = taken.open(addresses)
	}
	if err != nil {
		taken.close()
		return nil, err
	}
	return taken, nil
}
