package router

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"

	"fission.local/fission/pkg/server/internal/table"
)

// A socket that is bound but does not listen yet refuses connections, as one with a full backlog does on macOS.
func TestARefusalFromAUnixSocketCountsOnlyOnceTheInstanceIsDead(t *testing.T) {
	dir, err := os.MkdirTemp("", "")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	address := filepath.Join(dir, "socket")
	socket, _ := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	defer syscall.Close(socket)
	if err := syscall.Bind(socket, &syscall.SockaddrUnix{Name: address}); err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		dead := newInstance(table.Instance{Address: address})
		dead.die("it exited")
		if _, err := dead.dial(t.Context()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Errorf("the dial of a dead instance gave %v", err)
		}

		dialled := make(chan error)
		go func() {
			conn, err := newInstance(table.Instance{Address: address}).dial(t.Context())
			if err == nil {
				conn.Close()
			}
			dialled <- err
		}()
		synctest.Wait()
		if err := errors.Join(syscall.Listen(socket, 1), <-dialled); err != nil {
			t.Errorf("the dial did not wait for room: %v", err)
		}
	})
}
