package project

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"

	"fission.local/fission/pkg/cli/internal/session"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// Address is the host and the path below which an app gets every request. Either may be empty.
type Address struct{ Host, Prefix string }

func (a Address) applyTo(spec *api.HTTPTriggerSpec) {
	spec.Host, spec.Prefix, spec.RelativeURL = a.Host, cmp.Or(a.Prefix, "/"), ""
}

// Router is where a cluster takes requests.
type Router struct {
	// Address is its URL, or "" if that is unknown.
	Address string
	// Local is set for a cluster on this machine.
	Local bool
	// HTTPSPort is as in api.ServerSettings.
	HTTPSPort int

	// port is that of plain HTTP, which may be known where Address is not.
	port string
	// afar is set if the API is reached at another machine.
	afar bool
}

// FindRouter returns the router of a session's cluster.
func FindRouter(ctx context.Context, s *session.Session) (Router, error) {
	status, err := s.Status(ctx)
	var info api.ServerInfo
	if err == nil && status.Running {
		var client *api.Client
		if client, err = s.Client(ctx); err == nil {
			info, err = client.Info(ctx)
		}
	}
	return routerOf(status, info), err
}

func routerOf(status local.Status, info api.ServerInfo) Router {
	settings := cmp.Or(info.Settings, &api.ServerSettings{})
	_, port, _ := net.SplitHostPort(settings.RouterAddress)
	if address, err := url.Parse(status.RouterURL); err == nil {
		port = cmp.Or(address.Port(), port)
	}
	return Router{
		Address:   status.RouterURL,
		Local:     status.Server == "" && cmp.Or(status.Driver, local.Installed) != local.Installed,
		HTTPSPort: settings.HTTPSPort,
		port:      port,
		afar:      status.Server != "" && !onLoopback(status.Server),
	}
}

func onLoopback(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil &&
		(net.ParseIP(parsed.Hostname()).IsLoopback() || strings.HasSuffix("."+parsed.Hostname(), ".localhost"))
}

// Misleads reports whether a route's URL would lead to this machine, although the router is on another.
func (r Router) Misleads(address string) bool { return r.afar && onLoopback(address) }

func (r Router) secures(route *api.HTTPTriggerSpec) bool {
	return r.HTTPSPort != 0 && route.WantsCertificate()
}

// defaultAddress gives an app a host of its own where that needs no DNS, so that its absolute links work.
func (r Router) defaultAddress(name string) Address {
	address, err := url.Parse(r.Address)
	if r.Local && err == nil && (r.Address == "" || net.ParseIP(address.Hostname()).IsLoopback()) {
		return Address{Host: name + ".localhost"}
	}
	return Address{Prefix: "/" + name}
}

// URL is where a route answers. It is only a path if the route has no host and the router's address is unknown.
func (r Router) URL(route *api.HTTPTriggerSpec) string {
	origin, path := r.Address, route.Path()
	if r.secures(route) {
		origin = api.HTTPSOrigin(route.Host, r.HTTPSPort)
	} else if route.Host != "" {
		origin = "http://" + route.Host
		if r.port != "" && r.port != "80" {
			origin += ":" + r.port
		}
	}
	if route.Prefix != "" && origin != "" {
		path = strings.TrimSuffix(path, "/")
	}
	return origin + path
}
