package router

import (
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"fission.local/fission/pkg/server/api"
)

// streamer sends "a", pauses for as long as its query says, and sends "b". At /endless it goes on so.
func streamer(w http.ResponseWriter, r *http.Request) {
	pause, _ := time.ParseDuration(r.URL.RawQuery)
	for {
		fmt.Fprint(w, "a")
		w.(http.Flusher).Flush()
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return
		}
		fmt.Fprint(w, "b")
		if r.URL.Path != "/endless" {
			return
		}
	}
}

func TestStreamingLimitsReplaceTheTimeoutOnceTheAnswerHasBegun(t *testing.T) {
	for name, test := range map[string]struct {
		timeout   time.Duration
		limits    api.Streaming
		uri, want string
	}{
		"a pause may outlast the timeout": {3 * time.Second, api.Streaming{}, "?4s", "200 ab"},
		"a long pause ends it":            {time.Hour, api.Streaming{IdleTimeoutSeconds: 1}, "?1h", "200 a <cut short>"},
		"a flowing one ends at its limit": {time.Hour, api.Streaming{MaxDurationSeconds: 1}, "/endless?10ms", "<cut short>"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			f := entry("fn", r.listen(streamer))
			f.Timeout, f.Streaming = test.timeout, &test.limits
			r.publish(f)
			r.want(r.do("GET", byName+test.uri, nil), test.want)
			r.await("leaves the instance in use", idle)
		})
	}
}

func TestTheTimeoutStillLimitsTheStartOfAStream(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := entry("fn", r.listen(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	f.Timeout, f.Streaming = time.Second, &api.Streaming{IdleTimeoutSeconds: 3600}
	r.publish(f)
	r.want(r.do("GET", byName, nil), "504 the function did not answer within its timeout of 1s")
}

func TestStreamingLimitsEndWebSockets(t *testing.T) {
	for name, limits := range map[string]api.Streaming{
		"idle": {IdleTimeoutSeconds: 2}, "busy": {IdleTimeoutSeconds: 3600, MaxDurationSeconds: 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			f := entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
				if socket, err := websocket.Accept(w, r, nil); err == nil {
					conn := websocket.NetConn(t.Context(), socket, websocket.MessageText)
					_, _ = io.Copy(conn, conn)
					_ = socket.CloseNow()
				}
			}))
			f.Streaming = &limits
			r.publish(f)
			socket, _, err := websocket.Dial(t.Context(), r.public.URL+byName, nil)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = socket.CloseNow() }()
			for ; err == nil; time.Sleep(10 * time.Millisecond) {
				if name == "busy" {
					_ = socket.Write(t.Context(), websocket.MessageText, []byte("more"))
				}
				_, _, err = socket.Read(t.Context())
			}
			r.await("shows the WebSocket closed", idle)
		})
	}
}
