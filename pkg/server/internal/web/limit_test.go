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
}
