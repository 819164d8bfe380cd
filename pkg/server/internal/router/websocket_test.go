package router

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/coder/websocket"
)

func TestAStoppingRouterClosesWebSocketsBetweenTwoFrames(t *testing.T) {
	r := newRig(t)
	sizes := []int{0, 125, 126, 65535, 65536, 300_000}
	functionSaw := make(chan websocket.StatusCode)
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, request *http.Request) {
		socket, err := websocket.Accept(w, request, nil)
		if err != nil {
			return
		}
		defer func() { _ = socket.CloseNow() }()
		go func() {
			for i := 0; ; i++ {
				if socket.Write(t.Context(), websocket.MessageBinary, bytes.Repeat([]byte{7}, sizes[i%len(sizes)])) != nil {
					return
				}
			}
		}()
		_, _, err = socket.Read(t.Context())
		functionSaw <- websocket.CloseStatus(err)
	})))
	socket, _, err := websocket.Dial(t.Context(), r.public.URL+byName, nil)
	if err != nil {
		t.Fatal(err)
	}
	socket.SetReadLimit(-1)
	for i := 0; err == nil; i++ {
		if i == 20 {
			go r.CloseWebSockets()
		}
		var message []byte
		if _, message, err = socket.Read(t.Context()); err == nil && bytes.Count(message, []byte{7}) != sizes[i%len(sizes)] {
			t.Fatalf("message %d was damaged", i)
		}
	}
	if websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the caller got %v", err)
	}
	if status := <-functionSaw; status != websocket.StatusGoingAway {
		t.Errorf("the function got the status %v", status)
	}
}
