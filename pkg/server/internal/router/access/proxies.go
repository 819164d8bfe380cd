package access

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web/http1"
)

// Proxies are the peers who may say where a request has come from.
type Proxies struct {
	all      bool
	networks []netip.Prefix
}

// NewProxies takes networks in CIDR notation, with commas between. With none, every peer is
// trusted unless the router is exposed, since a peer then is a proxy or a user of this machine.
func NewProxies(networks string, exposed bool) Proxies {
	p := Proxies{all: networks == "" && !exposed}
	for text := range strings.SplitSeq(networks, ",") {
		if network, err := netip.ParsePrefix(text); err == nil {
			p.networks = append(p.networks, network)
		}
	}
	return p
}

// Trusts reports whether a trusted proxy has sent the request.
func (p Proxies) Trusts(r *http1.Request) bool {
	if p.all {
		return true
	}
	peer, _ := netip.ParseAddrPort(r.RemoteAddr) // No network contains the zero address.
	address := peer.Addr().Unmap().WithZone("")
	return slices.ContainsFunc(p.networks, func(network netip.Prefix) bool { return network.Contains(address) })
}

// DropUntrusted removes the Forwarded and X-Forwarded-* headers of a request that no trusted proxy has sent.
// Where no proxy then names the scheme of a request that came over TLS, it does so itself.
func (p Proxies) DropUntrusted(r *http1.Request) {
	if !p.Trusts(r) {
		r.Header = slices.DeleteFunc(r.Header, func(f http1.Field) bool { return IsForwarding(f.Name) })
	}
	if r.TLS && !r.Header.Has("X-Forwarded-Proto") {
		r.Header.Set("X-Forwarded-Proto", "https")
	}
}

// IsForwarding reports whether a header says where a request has come from.
func IsForwarding(header string) bool {
	const prefix = "X-Forwarded-"
	// CGI-style servers read an underscore as a dash.
	return header == "Forwarded" ||
		len(header) > len(prefix) && strings.EqualFold(strings.ReplaceAll(header[:len(prefix)], "_", "-"), prefix)
}

// IsLocal reports whether a request to a port on loopback was sent at this machine, and not passed on by a proxy or
// a tunnel, or sent by a page whose name has been pointed here.
func IsLocal(r *http1.Request) bool {
	for _, f := range r.Header {
		if IsForwarding(f.Name) || slices.Contains(proxyHeaders, f.Name) {
			return false
		}
	}
	// By default nginx adds no header and names this machine as the host, but it speaks HTTP/1.0.
	return !r.TLS && (r.ProtoMajor > 1 || r.ProtoMinor > 0) && api.IsLoopbackHost(Hostname(r.Host))
}

var proxyHeaders = []string{"Via", "X-Real-Ip", "Cf-Connecting-Ip", "True-Client-Ip", "Cdn-Loop"}

// Hostname is a Host header in lower case, without its port.
func Hostname(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}
