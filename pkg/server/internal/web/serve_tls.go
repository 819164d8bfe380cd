package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
)

// ServeTLS is ServeAndDrain for HTTPS, with HTTP/2 if the config offers it.
func ServeTLS(
	ctx context.Context, listener net.Listener, config *tls.Config, handler http.Handler, keepWaiting KeepWaiting,
) error {
	return serve(ctx, tls.NewListener(listener, config), handler, keepWaiting, func(standard *http.Server) server {
		s := &tlsServer{Server: standard}
		track := standard.ConnState
		standard.ConnState = func(conn net.Conn, state http.ConnState) {
			if state == http.StateNew {
				s.unread.Store(conn, nil)
			} else {
				s.unread.Delete(conn)
			}
			track(conn, state)
		}
		standard.ErrorLog = log.New(withoutHandshakes{standard.ErrorLog.Writer()}, "", 0)
		return s
	})
}

type tlsServer struct {
	*http.Server
	// unread holds the connections whose first request has yet to come.
	unread sync.Map
}

// SetKeepAlivesEnabled also tells the clients of HTTP/2 to go away, which only Shutdown does. That waits until
// it would drop no connection's first request.
func (s *tlsServer) SetKeepAlivesEnabled(enabled bool) {
	s.Server.SetKeepAlivesEnabled(enabled)
	for range s.unread.Range {
		return
	}
	if !enabled {
		ended, end := context.WithCancel(context.Background())
		end()
		_ = s.Shutdown(ended)
	}
}

// withoutHandshakes drops the log's line for each failed handshake, of which scanners cause thousands.
type withoutHandshakes struct{ io.Writer }

func (w withoutHandshakes) Write(line []byte) (int, error) {
	if bytes.HasPrefix(line, []byte("http: TLS handshake error")) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}
