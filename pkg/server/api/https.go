package api

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionCertificate says whether a route's host has a good certificate. It is absent where none is due.
const ConditionCertificate = "Certificate"

// ReasonOrdering is that of a ConditionCertificate while the first certificate is on its way.
const ReasonOrdering = "Ordering"

// Certifiable reports whether an authority may be asked for a host's certificate.
func Certifiable(host string) bool {
	_, notAddress := netip.ParseAddr(host)
	return notAddress != nil && strings.Contains(host, ".") && !strings.Contains(host, "*") &&
		!strings.HasSuffix(host, ".localhost")
}

// WantsCertificate reports whether the route is served over HTTPS on an installation that has it.
func (s *HTTPTriggerSpec) WantsCertificate() bool { return s.TLSSecret != "" || Certifiable(s.Host) }

// HTTPSOrigin is how the URLs of a host begin.
func HTTPSOrigin(host string, port int) string {
	if port == 443 {
		return "https://" + host
	}
	return "https://" + net.JoinHostPort(host, strconv.Itoa(port))
}

// Certificate is the ConditionCertificate of the host in ServerSettings.APIURL.
func (c *Client) Certificate(ctx context.Context) (condition metav1.Condition, _ error) {
	err := c.call(ctx, http.MethodGet, "/v2/certificate", nil, nil, &condition)
	return condition, err
}
