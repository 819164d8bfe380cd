// Package download fetches the archives that packages name by URL.
package download

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

// Guard keeps a package's URL from making this program fetch what only its machine can reach.
// It judges the address being dialled, so neither DNS nor a redirect gets around it.
type Guard struct {
	// Own lists the installation's own listeners. A loopback address stands for all of them.
	Own []netip.AddrPort
	// AllowLoopback suits a server on the user's own machine, where the user's files are served.
	AllowLoopback bool
}

// ec2Metadata is the one well-known metadata service that is not link-local.
const ec2Metadata = "fd00:ec2::254"

// Check refuses an address that archives may not come from.
func (g Guard) Check(target netip.AddrPort) error {
	address := target.Addr().Unmap().WithZone("")
	local := address.IsLoopback() || address.IsUnspecified()
	own := slices.ContainsFunc(g.Own, func(own netip.AddrPort) bool {
		return own.Port() == target.Port() && (own.Addr() == address || local && own.Addr().IsLoopback())
	})
	switch {
	case address.IsLinkLocalUnicast() || address.IsMulticast() || address.String() == ec2Metadata:
		return fmt.Errorf("%s is a link-local or metadata address, from which URLs are not fetched", address)
	case own || local && !g.AllowLoopback:
		return fmt.Errorf("%s is part of this installation, from which URLs are not fetched", target)
	}
	return nil
}

// Transport makes only the connections that the guard allows.
func (g Guard) Transport() http.RoundTripper {
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.Check(target)
	}}
	return &http.Transport{
		Proxy:                 g.proxy,
		DialContext:           dialer.DialContext,
		DisableKeepAlives:     true,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: 30 * time.Second,
	}
}

// proxy judges an address written in the URL, since behind a proxy it is not the one dialled.
func (g Guard) proxy(request *http.Request) (*url.URL, error) {
	if address, err := netip.ParseAddr(request.URL.Hostname()); err == nil {
		if err := g.Check(netip.AddrPortFrom(address, 0)); err != nil {
			return nil, err
		}
	}
	return http.ProxyFromEnvironment(request)
}

// Get returns a successful answer. Its errors leave out the address: see Shown.
func (g Guard) Get(ctx context.Context, address string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("the address is not a URL")
	}
	response, err := (&http.Client{Timeout: 15 * time.Minute, Transport: g.Transport()}).Do(request)
	if err != nil {
		return nil, errors.Unwrap(err) // The wrapper repeats the whole URL.
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		return nil, fmt.Errorf("the server answered %s", response.Status)
	}
	return response, nil
}

// Shown is an address without its query and password, which may be a credential.
func Shown(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return "an invalid URL"
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}
