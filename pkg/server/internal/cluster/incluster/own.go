package incluster

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"net/netip"
	"net/url"
	"time"
)

// OwnAddresses resolves the URLs of the installation's own endpoints, from which no archive may
// come. Each wants a credential too, so a name that does not resolve is no reason not to start.
func OwnAddresses(ctx context.Context, urls ...string) (own []netip.AddrPort) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for _, text := range urls {
		addresses, err := resolve(ctx, text)
		if err != nil {
			slog.Warn("cannot resolve one of the installation's addresses", "url", text, "error", err)
		}
		own = append(own, addresses...)
	}
	return own
}

func resolve(ctx context.Context, text string) (found []netip.AddrPort, _ error) {
	endpoint, err := url.Parse(text)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", cmp.Or(endpoint.Port(), endpoint.Scheme))
	if err != nil {
		return nil, err
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", endpoint.Hostname())
	for _, address := range addresses {
		found = append(found, netip.AddrPortFrom(address.Unmap(), uint16(port)))
	}
	return found, err
}
