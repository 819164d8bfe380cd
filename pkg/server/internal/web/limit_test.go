package web_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"fission.local/fission/pkg/server/internal/web"
)

func TestStalledClientsMakeRoomAndBusyOnesDoNot(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	held := make(chan struct{})
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hold" {
			held <- struct{}{}
			<-r.Context().Done()
		}
	})
	go func() { _ = web.Serve(t.Context(), web.NewLimit(3).Apply(listener), handler, 0) }()
	send := func(text string) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, text)
		return conn
	}
	for range 20 {
		send("GET / HTTP/1.1\r\nHost: never finished")
	}
	if answer, _ := io.ReadAll(send("GET / HTTP/1.0\r\n\r\n")); !strings.Contains(string(answer), "200 OK") {
		t.Errorf("among stalled clients, got %q", answer)
	}
	for range 3 {
		send("GET /hold HTTP/1.0\r\n\r\n")
		<-held
	}
	if answer, _ := io.ReadAll(send("")); !strings.Contains(string(answer), "3 clients are connected") {
		t.Errorf("among busy clients, got %q", answer)
	}
	// This is more than the sockets hold, so the write would meet the reset of a connection that was closed unread.
	const size = 16 << 20
	sending := send(fmt.Sprintf("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", size))
	_, writeErr := sending.Write(make([]byte, size))
	answer, err := io.ReadAll(sending)
	if writeErr != nil || err != nil || !strings.Contains(string(answer), "3 clients are connected") {
		t.Errorf("a client that was still sending got %q, %v and %v", answer, writeErr, err)
	}
}
