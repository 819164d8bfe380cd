package server

import (
	"context"
	"encoding/json"
	"net"
	"strconv"

	"golang.org/x/sync/errgroup"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/server/internal/https"
	"fission.local/fission/pkg/server/internal/router"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// HTTPS is what a user chooses about certificates.
type HTTPS = https.Settings

// DefaultACMEDirectory is the authority of a user who names none.
const DefaultACMEDirectory = https.DefaultDirectory

// Addresses are where an embedded server listens for callers: for HTTP, and then for HTTPS if that is on.
func (c EmbeddedConfig) Addresses() []string {
	if !c.HTTPS.On {
		return []string{c.RouterAddress}
	}
	host, _, _ := net.SplitHostPort(c.RouterAddress)
	return []string{c.RouterAddress, net.JoinHostPort(host, strconv.Itoa(c.HTTPS.Port))}
}

func (in installation) newCertificates(parts controllerParts) (*https.Manager, error) {
	return https.NewManager(https.Config{
		Settings: in.HTTPS, Store: parts.store, Cache: parts.cache, Files: parts.files,
		OwnPort: int(addressOf(parts.listener).Port()),
	})
}

// securePort is a router's port for HTTPS, with the certificates that it serves.
type securePort struct {
	listener net.Listener
	front    *https.Front
}

// secure follows the controller's certificates until ctx ends. It returns nil if HTTPS is off.
func (in installation) secure(ctx context.Context, listener net.Listener) *securePort {
	if !in.HTTPS.On {
		return nil
	}
	front := https.NewFront(in.HTTPS, in.controller, access.NewProxies(in.TrustedProxies, in.Exposed))
	go front.Follow(ctx)
	return &securePort{listener, front}
}

// secureInPod waits for the certificates, so that Kubernetes sends no caller to a router that lacks them.
func (in installation) secureInPod(ctx context.Context) (*securePort, error) {
	if !in.HTTPS.On {
		return nil, nil
	}
	listener, err := listenOn(kube.RouterHTTPSPort)
	if err != nil {
		return nil, err
	}
	port := in.secure(context.WithoutCancel(ctx), listener)
	port.front.Await(ctx)
	return port, nil
}

// servePublic serves the callers of a router's one or two ports. Until it is ready to, they wait in the listeners'
// backlogs rather than get a 404.
func (in installation) servePublic(
	ctx context.Context, rt *router.Router, plain net.Listener, secure *securePort,
	handler http1.Handler, keepWaiting web.KeepWaiting,
) error {
	awaitTable(ctx, rt)
	limit := web.NewLimit(in.Limits.Connections)
	if secure == nil {
		return web.ServeCallers(ctx, limit.Apply(plain), handler, keepWaiting)
	}
	secure.front.Await(ctx)
	group, ctx := errgroup.WithContext(ctx)
	handler = secure.front.Handler(ctx, handler)
	group.Go(func() error { return web.ServeCallers(ctx, limit.Apply(plain), handler, keepWaiting) })
	group.Go(func() error {
		return web.ServeTLS(ctx, limit.Apply(secure.listener), secure.front.TLSConfig(), handler, keepWaiting)
	})
	return group.Wait()
}

// copyCertificates takes them from the volume to the bucket, so that no host is without one after the move.
func copyCertificates(from, to statefile.Folder) error {
	var content json.RawMessage
	err := statefile.File{Folder: from, Name: https.FileName}.Read(&content)
	if err != nil || content == nil {
		return err
	}
	return statefile.File{Folder: to, Name: https.FileName}.Write(content)
}
