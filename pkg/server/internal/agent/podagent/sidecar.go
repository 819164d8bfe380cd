package podagent

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"fission.local/fission/pkg/server/internal/web"
)

// sidecar is the runtime of a pod whose other container serves: a foreign image, or a container function.
type sidecar struct {
	pod  *pod
	port int
	// loading makes loads take turns, since they share the folders and the image may serve one call at a time.
	loading sync.Mutex
}

func newSidecar(p *pod) *sidecar {
	return &sidecar{pod: p, port: cmp.Or(p.settings.ContainerPort, p.location.runtimePort)}
}

// address is the one that routers dial, so a server that listens only on loopback is not taken for ready.
func (s *sidecar) address() string { return net.JoinHostPort(s.pod.location.ip, strconv.Itoa(s.port)) }

func (s *sidecar) listens(ctx context.Context) bool {
	connection, err := web.Transport.DialContext(ctx, "tcp", s.address())
	if err == nil {
		connection.Close()
	}
	return err == nil
}

// run waits for the port to open, which is the only health check that works for every image.
func (s *sidecar) run(ctx context.Context) {
	for s.pod.await(ctx, func() bool { return !s.pod.state.Ready }) {
		for began := time.Now(); !s.listens(ctx); {
			select {
			case <-time.After(min(5*time.Millisecond+time.Since(began)/50, time.Second)):
			case <-ctx.Done():
				return
			}
		}
		s.pod.update(func(state *State) { state.Ready = true })
	}
}

func (s *sidecar) load(ctx context.Context, request *LoadRequest) (*process, error) {
	s.loading.Lock()
	defer s.loading.Unlock()
	if !s.listens(ctx) {
		s.pod.update(func(state *State) { state.Ready = false })
		return nil, web.Errorf(http.StatusConflict, "nothing listens on port %d", s.port)
	}
	if s.pod.settings.ContainerPort == 0 {
		if err := s.loadForeign(ctx, request.Load); err != nil {
			return nil, err
		}
	}
	return &process{port: s.port, stop: func() {}}, nil
}
