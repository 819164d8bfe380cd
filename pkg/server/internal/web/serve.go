package web

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"fission.local/fission/pkg/server/internal/web/http1"
)

// Serve answers on a listener until ctx ends, and then gives the requests in flight
// up to grace to finish.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, grace time.Duration) error {
	return ServeAndDrain(ctx, listener, handler, Within(grace))
}

// KeepWaiting says whether a server that has stopped accepting goes on waiting for its requests in flight.
type KeepWaiting func(waited time.Duration) bool

// Within waits for a fixed time.
func Within(grace time.Duration) KeepWaiting {
	return func(waited time.Duration) bool { return waited < grace }
}

// ServeAndDrain is Serve with a grace that is not known beforehand.
func ServeAndDrain(ctx context.Context, listener net.Listener, handler http.Handler, keepWaiting KeepWaiting) error {
	return serve(ctx, listener, handler, keepWaiting, func(standard *http.Server) server { return standard })
}

// ServeCallers is ServeAndDrain for the router's public port, where the cost of each request counts.
func ServeCallers(ctx context.Context, listener net.Listener, handler http1.Handler, keepWaiting KeepWaiting) error {
	return serve(ctx, listener, handler, keepWaiting, func(full *http.Server) server { return http1.New(full, handler) })
}

type server interface {
	Serve(net.Listener) error
	SetKeepAlivesEnabled(bool)
	Close() error
}

func serve(
	ctx context.Context, listener net.Listener, handler http.Handler, keepWaiting KeepWaiting,
	choose func(*http.Server) server,
) error {
	var open atomic.Int64
	server := choose(&http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		MaxHeaderBytes:    64 << 10,
		ConnState: func(conn net.Conn, state http.ConnState) {
			trackState(conn, state)
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateClosed, http.StateHijacked:
				open.Add(-1)
			}
		},
		IdleTimeout: 2 * time.Minute,
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	})
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// server.Shutdown would drop the request of a connection that has been accepted and not yet read.
	_ = listener.Close()
	<-failed
	for began := time.Now(); open.Load() > 0 && keepWaiting(time.Since(began)); {
		server.SetKeepAlivesEnabled(false) // This closes the idle connections.
		time.Sleep(min(time.Millisecond+time.Since(began)/10, 100*time.Millisecond))
	}
	return server.Close()
}

// Until ends a handler's requests with ctx. It is for streams, which would otherwise
// use up the grace of a shutdown.
func Until(ctx context.Context, handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bounded, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		handler.ServeHTTP(w, r.WithContext(bounded))
	})
}
