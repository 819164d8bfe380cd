package archive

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

	"fission.local/fission/pkg/server/api"
)

// Guard keeps a package's URL from making the server fetch what only the server can reach.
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
		return fmt.Errorf("%s is a link-local or metadata address, from which archives are not fetched", address)
	case own || local && !g.AllowLoopback:
		return fmt.Errorf("%s is part of this installation, from which archives are not fetched", target)
	}
	return nil
}

func (g Guard) client() *http.Client {
	dialer := &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return g.Check(target)
	}}
	return &http.Client{Timeout: 15 * time.Minute, Transport: &http.Transport{
		Proxy:                 g.proxy,
		DialContext:           dialer.DialContext,
		DisableKeepAlives:     true,
		TLSHandshakeTimeout:   10 * time.Second,
		ResponseHeaderTimeout: 30 * time.Second,
	}}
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

func (s *Store) download(ctx context.Context, archive api.Archive) (id string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, archive.URL, nil)
	if err != nil {
		return "", err
	}
	// The query and password may be a credential.
	shown := url.URL{Scheme: request.URL.Scheme, Host: request.URL.Host, Path: request.URL.Path}
	if id, err = s.fetch(request, archive.SHA256()); err != nil {
		return "", fmt.Errorf("downloading %s: %w", &shown, err)
	}
	return id, nil
}

func (s *Store) fetch(request *http.Request, wantID string) (id string, err error) {
	response, err := s.downloads.Do(request)
	if err != nil {
		return "", errors.Unwrap(err) // The wrapper repeats the whole URL.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the server answered %s", response.Status)
	}
	if err := s.CheckSize(response.ContentLength); err != nil {
		return "", err
	}
	return s.receive(s.copies, response.Body, wantID)
}
