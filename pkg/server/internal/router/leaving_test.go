package router

import (
	"io"
	"net/http"
	"testing"

	"github.com/coder/websocket"

	"fission.local/fission/pkg/server/internal/table"
)

func TestTheOnlyInstanceDrainsAlthoughSocketsAndEventsAreOpen(t *testing.T) {
	r := newRig(t)
	finish := make(chan struct{})
	server := r.listen(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Upgrade") != "" {
			socket, _ := websocket.Accept(w, request, nil)
			<-socket.CloseRead(t.Context()).Done()
			return
		}
		_, _ = io.WriteString(w, "begun ")
		w.(http.Flusher).Flush()
		if request.Header.Get("Accept") == "" {
			<-finish
			_, _ = io.WriteString(w, "and ended")
			return
		}
		<-request.Context().Done()
	})
	inFlight := func(count int) func(*table.Report) bool {
		return func(report *table.Report) bool {
			total := 0
			for _, use := range report.Uses {
				total += use.InFlight[server.Listener.Addr().String()]
			}
			return total == count
		}
	}
	serving, held := entry("fn", server), entry("fn")
	serving.Single, held.Single = true, true
	r.publish(serving)
	var sockets [2]*websocket.Conn // The second never answers the close frame.
	for i := range sockets {
		socket, _, err := websocket.Dial(t.Context(), r.public.URL+byName, nil) //nolint:bodyclose // The socket owns it.
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = socket.CloseNow() }()
		sockets[i] = socket
	}
	events, download := make(chan string), make(chan string)
	go func() { events <- r.do("GET", byName, nil, "Accept: text/event-stream").String() }()
	go func() { download <- r.do("GET", byName, nil).String() }()
	r.await("all four are open", inFlight(4))

	r.publish(held)
	if _, _, err := sockets[0].Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the WebSocket got %v", err)
	}
	if got := <-events; got != "200 begun" && got != "200 " {
		t.Errorf("the events got %q", got)
	}
	close(finish)
	r.want(<-download, "200 begun and ended")
	r.await("the instance has drained", inFlight(0))
}
