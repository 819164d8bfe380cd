package session

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"time"

	"fission.local/fission/pkg/server/api"
)

type lookUpFunc func(ctx context.Context, network, host string) ([]netip.Addr, error)

// routerURL is where the routes without a host answer, for somebody who reaches the API at server.
// It is "" if that cannot be told.
func routerURL(ctx context.Context, server string, settings api.ServerSettings, lookUp lookUpFunc) string {
	reached, err := url.Parse(server)
	if err != nil {
		return ""
	}
	public, err := url.Parse(settings.APIURL)
	viaRouter := err == nil && public.Hostname() == reached.Hostname()
	listens, err := netip.ParseAddrPort(settings.RouterAddress)
	switch {
	case err == nil && !listens.Addr().IsUnspecified():
		return "http://" + listens.String()
	case err == nil && !viaRouter:
		return "http://" + net.JoinHostPort(reached.Hostname(), strconv.Itoa(int(listens.Port())))
	case err != nil && viaRouter && settings.HTTPSPort == 443:
		listens = netip.AddrPortFrom(netip.IPv4Unspecified(), 80) // The authority has checked the host there.
	case err != nil:
		return ""
	}
	// The API's host serves no routes, but its address is the router's.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	addresses, _ := lookUp(ctx, "ip", reached.Hostname()) // Behind a proxy, this machine may know no names.
	if len(addresses) == 0 {
		return ""
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	first := slices.MinFunc(addresses, netip.Addr.Compare) // IPv4 sorts first, and more callers have it.
	return "http://" + netip.AddrPortFrom(first, listens.Port()).String()
}
