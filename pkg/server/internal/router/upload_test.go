package router

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// refusingUploads has a function that answers 413 without reading the body, except at /read.
func refusingUploads(t *testing.T) *rig {
	r := newRig(t)
	r.publish(entry("f", r.listen(func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/read" {
			_, _ = io.Copy(io.Discard, request.Body)
			return
		}
		control := http.NewResponseController(w)
		_ = control.EnableFullDuplex()
		w.Header().Set("Connection", "close")
		w.WriteHeader(http.StatusRequestEntityTooLarge)
		fmt.Fprint(w, "too large")
		_ = control.Flush()
	})))
	r.send(table.Update{Routes: []*table.Route{routeTo("f", "POST /f*")}})
	return r
}

func (r *rig) beginUpload(path string, size int) net.Conn {
	conn, err := net.Dial("tcp", r.public.Listener.Addr().String())
	if err != nil {
		r.Fatal(err)
	}
	r.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(stallTimeout / 2))
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n", path, size)
	return conn
}

func (r *rig) readAnswer(conn net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return fmt.Sprintf("%d, closes: %t, error: %v", response.StatusCode, response.Close, err)
}

func TestACallerThatSendsItsWholeBodyFirstGetsAnEarlyAnswer(t *testing.T) {
	r := refusingUploads(t)
	body := make([]byte, 64<<20) // More than the sockets hold.
	for path, want := range map[string]string{
		"/f": "413, closes: true", "/missing": "404, closes: true", "/f/read": "200, closes: false",
	} {
		conn := r.beginUpload(path, len(body))
		if _, err := conn.Write(body); err != nil {
			t.Errorf("%s: %v", path, err)
		}
		r.want(r.readAnswer(conn), want+", error: <nil>")
	}
}

func TestACallerThatStopsSendingGetsAllOfAnEarlyAnswer(t *testing.T) {
	r := refusingUploads(t)
	conn := r.beginUpload("/f", 100000)
	fmt.Fprint(conn, "the start")
	r.want(r.readAnswer(conn), "413, closes: true, error: <nil>")
}
