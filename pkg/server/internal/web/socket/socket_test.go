package socket

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func connected(t *testing.T) (near, far *Conn) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	dialled, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dialled.Close(); accepted.Close() })
	return New(dialled), New(accepted)
}

func TestAWriteLargerThanTheSocketsBuffersArrivesWhole(t *testing.T) {
	near, far := connected(t)
	sent := make([]byte, 32<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		if n, err := near.Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
		_ = near.CloseWrite()
	}()
	if received, err := io.ReadAll(far); err != nil || !bytes.Equal(received, sent) {
		t.Errorf("received %d other bytes: %v", len(received), err)
	}
}

func TestWaitingEndsAtADeadlineAndAtAClose(t *testing.T) {
	near, _ := connected(t)
	_ = near.SetDeadline(time.Now().Add(200 * time.Millisecond))
	data := make([]byte, 64<<20)
	if n, err := near.Write(data); n == len(data) || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("with nobody reading, wrote %d bytes: %v", n, err)
	}
	if _, err := near.Read(data); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline, a read gave %v", err)
	}
	_ = near.SetDeadline(time.Time{})
	time.AfterFunc(10*time.Millisecond, func() { near.Close() })
	if _, err := near.Read(data); !errors.Is(err, net.ErrClosed) {
		t.Errorf("at a close, a read gave %v", err)
	}
}

func TestAResetIsAnErrorAndNoEndOfData(t *testing.T) {
	near, far := connected(t)
	_ = far.Conn.(*net.TCPConn).SetLinger(0)
	far.Close()
	if _, err := near.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a read gave %v", err)
	}
	if n, err := near.Write([]byte("x")); n != 0 || !errors.Is(err, syscall.EPIPE) {
		t.Errorf("wrote %d bytes: %v", n, err)
	}
}

func TestAConnectionIsQuietUntilTheOtherEndWritesOrCloses(t *testing.T) {
	near, far := connected(t)
	one := make([]byte, 1)
	_, _ = far.Write([]byte("ab"))
	_, _ = near.Read(one)
	if near.Quiet() {
		t.Error("it is quiet with a byte unread")
	}
	_, _ = near.Read(one)
	if one[0] != 'b' || !near.Quiet() {
		t.Errorf("it is not quiet after reading %q", one)
	}
	far.Close()
	if _, err := near.Read(one); !errors.Is(err, io.EOF) || near.Quiet() {
		t.Errorf("it is quiet after a read gave %v", err)
	}
}
