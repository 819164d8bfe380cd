package incluster

import (
	"crypto/x509"
	_ "time/tzdata" // The server image has no zone files.

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// TrustPublicRoots supplies the CA roots that the server image has no file for. Importing
// x509roots/fallback would do the same, but parse them at the start of every command.
func TrustPublicRoots() error {
	pool := x509.NewCertPool()
	for root := range bundle.Roots() {
		certificate, err := x509.ParseCertificate(root.Certificate)
		if err != nil {
			return err
		}
		pool.AddCertWithConstraint(certificate, root.Constraint)
	}
	x509.SetFallbackRoots(pool)
	return nil
}
