package api

import (
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// sharedIssuers make tokens for accounts that the route's owner does not choose. Most also let those pick the audience.
var sharedIssuers = []string{
	"accounts.google.com", "token.actions.githubusercontent.com", "gitlab.com", "login.microsoftonline.com",
	"sts.windows.net", "login.live.com", "appleid.apple.com", "www.facebook.com", "agent.buildkite.com",
	"app.terraform.io", "oauth2.sigstore.dev",
}

// CheckIssuer says why the tokens of a valid route's issuer would let strangers in. It is no part of Validate,
// so that a stored route with this fault can still be restored, and can still admit its API keys.
func (a Access) CheckIssuer() error {
	issuer, err := url.Parse(a.OIDCIssuer)
	if err != nil {
		return err
	}
	host := strings.TrimSuffix(strings.ToLower(issuer.Hostname()), ".")
	narrowed := len(a.OIDCSubjects) > 0 || len(a.OIDCClaims) > 0
	switch {
	case issuer.Scheme == "http" && !IsLoopbackHost(host) && !isClusterHost(host):
		return fmt.Errorf("whoever can change plain HTTP to %s can forge its tokens; use https://, "+
			"or for a Service of this cluster a name that ends in .svc", host)
	case slices.Contains(sharedIssuers, host) && !narrowed && !a.Public:
		return fmt.Errorf("strangers can get a token of %s for this audience; say whom to admit with --oidc-subject "+
			"or --oidc-claim, or admit them all with --public", host)
	}
	return nil
}

// IsLoopbackHost reports whether a host, in lower case and without a port, can only mean the machine that names it.
func IsLoopbackHost(host string) bool {
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && address.IsLoopback() || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// isClusterHost leaves out SERVICE.NAMESPACE, which cannot be told from a public name.
func isClusterHost(host string) bool {
	return !strings.ContainsAny(host, ".:") || strings.HasSuffix(host, ".svc") ||
		strings.HasSuffix(host, ".svc.cluster.local")
}
