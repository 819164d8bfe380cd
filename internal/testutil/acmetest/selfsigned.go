package acmetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// SelfSigned makes a certificate for a name or an address, and its key, as PEM.
func SelfSigned(tb testing.TB, host string, notAfter time.Time) (chain, key string) {
	tb.Helper()
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(tb, err)
	template := &x509.Certificate{NotBefore: time.Now().Add(-48 * time.Hour), NotAfter: notAfter}
	template.Subject.CommonName = host
	if address := net.ParseIP(host); address != nil {
		template.IPAddresses = []net.IP{address}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	check(tb, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	check(tb, err)
	return PEM(certificate), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
}

// PEM encodes a certificate.
func PEM(der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}
