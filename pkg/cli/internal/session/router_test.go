package session

import (
	"context"
	"errors"
	"net/netip"
	"testing"

	"fission.local/fission/pkg/server/api"
)

func TestTheRoutersAddressFromAnotherMachine(t *testing.T) {
	lookUp := func(_ context.Context, _, host string) ([]netip.Addr, error) {
		if host != "api.test" {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr("2001:db8::1"), netip.MustParseAddr("::ffff:192.0.2.1")}, nil
	}
	for _, c := range []struct {
		server, apiURL, listens string
		httpsPort               int
		want                    string
	}{
		{"http://127.0.0.1:4000", "", "127.0.0.1:31314", 0, "http://127.0.0.1:31314"},
		{"https://api.test", "https://api.test", "192.0.2.7:80", 443, "http://192.0.2.7:80"},
		{"https://api.test", "https://api.test", "[::]:8080", 443, "http://192.0.2.1:8080"},
		{"https://proxy.test", "", "0.0.0.0:8080", 0, "http://proxy.test:8080"},
		{"https://hidden.test", "https://hidden.test", "0.0.0.0:80", 443, ""},
		// A server on Kubernetes does not know its address.
		{"https://api.test", "https://api.test", "", 443, "http://192.0.2.1:80"},
		{"https://api.test:8443", "https://api.test:8443", "", 8443, ""},
		{"http://127.0.0.1:4000", "https://api.test", "", 443, ""},
	} {
		settings := api.ServerSettings{APIURL: c.apiURL, RouterAddress: c.listens, HTTPSPort: c.httpsPort}
		if got := routerURL(t.Context(), c.server, settings, lookUp); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
