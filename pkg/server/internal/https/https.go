// Package https gives routes' hosts their certificates, and serves the routers' public ports with them.
//
// The controller, of which only one acts at a time, has the Manager: it orders and renews each certificate, and keeps
// it beside its other state. Each router has a Front, which holds the certificates in memory, and asks the controller
// for the answer to a challenge. So any router can answer, and no caller can cause an order.
package https

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/mail"
	"net/url"

	"fission.local/fission/pkg/server/api"
)

// Settings are what a user chooses about HTTPS.
type Settings struct {
	On bool `json:"on,omitempty"`
	// Email is that of the account with the authority.
	Email string `json:"email,omitempty"`
	// Directory is the authority's URL.
	Directory string `json:"directory,omitempty"`
	// Root, if set, has the PEM certificates by which the directory's server is trusted.
	Root string `json:"root,omitempty"`
	// APIHost is a host at which the routers serve the controller's API.
	APIHost string `json:"apiHost,omitempty"`
	// Port is where callers reach the routers over HTTPS.
	Port int `json:"port,omitempty"`
}

// Validate refuses settings with which no certificate could be ordered.
func (s Settings) Validate() error {
	if !s.On {
		return nil
	}
	if s.Email == "" {
		return errors.New("--https needs an address for your account with the certificate authority\n" +
			"Add: --acme-email you@example.com")
	}
	if parsed, err := mail.ParseAddress(s.Email); err != nil || parsed.Address != s.Email {
		return fmt.Errorf("--acme-email %q is not an address such as you@example.com", s.Email)
	}
	if parsed, err := url.Parse(s.Directory); err != nil || parsed.Scheme != "https" || parsed.Host == "" {
		return fmt.Errorf("--acme-directory %q is not a URL such as https://ca.example.com/directory", s.Directory)
	}
	if s.Root != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(s.Root)) {
		return errors.New("the file of --acme-root holds no certificate in PEM form")
	}
	if s.APIHost != "" && !api.Certifiable(s.APIHost) {
		return fmt.Errorf("--api-host %q cannot have a certificate; name a host such as fission.example.com", s.APIHost)
	}
	return nil
}

// APIURL is where other machines reach the API, or "".
func (s Settings) APIURL() string {
	if !s.On || s.APIHost == "" {
		return ""
	}
	return api.HTTPSOrigin(s.APIHost, s.Port)
}

// What a Front asks of the controller.
const (
	certificatesPath = "/internal/certificates"
	challengePath    = "/internal/challenge"
)

// listing is all the hosts that are served over HTTPS, or are meant to be.
type listing struct {
	// Version is a digest of the rest.
	Version string           `json:"version"`
	Hosts   map[string]entry `json:"hosts"`
}

// entry is what a router knows of a host.
type entry struct {
	pair
	// Ordering is set while a certificate is expected at any moment.
	Ordering bool `json:"ordering,omitempty"`
	// Redirect closes plain HTTP. A host that has not had its certificate yet would be unreachable without that.
	Redirect bool `json:"redirect,omitempty"`
}

// pair is a chain of certificates and its private key, as PEM.
type pair struct {
	Chain string `json:"chain,omitempty"`
	Key   string `json:"key,omitempty"`
}
