package https

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/internal/notify"
	"fission.local/fission/internal/retry"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/web"
)

// handshakeWait is how long a caller waits for a certificate that is being ordered. A handshake may take ten seconds.
const handshakeWait = 8 * time.Second

// Front stands before a router's public ports.
type Front struct {
	settings   Settings
	controller web.Peer
	proxies    access.Proxies

	hosts    atomic.Pointer[map[string]servedHost]
	changed  notify.Signal
	ready    chan struct{}
	setReady func()
}

type servedHost struct {
	entry
	certificate *tls.Certificate
}

// NewFront returns one that knows no host until Follow runs.
func NewFront(settings Settings, controller web.Peer, proxies access.Proxies) *Front {
	f := &Front{settings: settings, controller: controller, proxies: proxies, ready: make(chan struct{})}
	f.setReady = sync.OnceFunc(func() { close(f.ready) })
	f.hosts.Store(&map[string]servedHost{})
	return f
}

// Await returns once the controller has said which certificates there are, or ctx has ended.
func (f *Front) Await(ctx context.Context) {
	select {
	case <-f.ready:
	case <-ctx.Done():
	}
}

// Follow keeps the certificates current until ctx ends. While the controller is away, the last ones serve.
func (f *Front) Follow(ctx context.Context) {
	var version string
	changed := func() bool {
		latest, err := f.poll(ctx, version)
		// An upgrade replaces the routers before a controller that knows no such request, and has no certificates.
		if apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) {
			f.setReady()
		}
		if latest != nil {
			f.apply(latest)
			version = latest.Version
		}
		return latest != nil
	}
	for ctx.Err() == nil {
		retry.Until(ctx, time.Second, changed)
	}
}

func (f *Front) poll(ctx context.Context, after string) (*listing, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTime+10*time.Second)
	defer cancel()
	var latest *listing
	if err := f.controller.Call(ctx, http.MethodGet, certificatesPath+"?after="+after, nil, &latest); err != nil {
		return nil, err
	}
	return latest, nil
}

func (f *Front) apply(latest *listing) {
	hosts := map[string]servedHost{}
	for name, entry := range latest.Hosts {
		host := f.host(name)
		if host.pair != entry.pair {
			host.certificate = nil
			if parsed, err := entry.parse(); err == nil {
				host.certificate = &parsed
			} else if entry.Chain != "" {
				slog.Error("cannot serve a certificate", "host", name, "error", err)
			}
		}
		host.entry = entry
		hosts[name] = host
	}
	f.hosts.Store(&hosts)
	f.changed.Raise()
	f.setReady()
}

func (f *Front) host(name string) servedHost { return (*f.hosts.Load())[name] }

// TLSConfig serves the hosts that have a certificate, and refuses the handshake for any other.
func (f *Front) TLSConfig() *tls.Config {
	return &tls.Config{GetCertificate: f.certificate, NextProtos: []string{"h2", "http/1.1"}}
}

func (f *Front) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	name := access.Hostname(hello.ServerName)
	host := f.host(name)
	if host.Ordering {
		host = f.awaitOrder(hello.Context(), name)
	}
	if host.certificate == nil {
		return nil, fmt.Errorf("there is no certificate for %q", name)
	}
	return host.certificate, nil
}

func (f *Front) awaitOrder(ctx context.Context, name string) servedHost {
	ctx, cancel := context.WithTimeout(ctx, handshakeWait)
	defer cancel()
	for {
		changed := f.changed.Next()
		if host := f.host(name); !host.Ordering || ctx.Err() != nil {
			return host
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
