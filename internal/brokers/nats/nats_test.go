package nats

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"fission.local/fission/pkg/server/api"
)

func TestSecretHoldsTokenAndCertificates(t *testing.T) {
	source := httptest.NewTLSServer(nil) // Its certificate is good for 127.0.0.1.
	source.Close()
	pair := source.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	whole := map[string][]byte{
		"token": []byte("sesame\n"), "ca.crt": certificate,
		"tls.crt": certificate, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}
	_, spec := startServer(t, &server.Options{
		Authorization: "sesame", TLSTimeout: 30,
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert},
	})
	spec.Secret = "login"

	for missing, want := range map[string]string{
		"": "", "token": "Authorization", "ca.crt": "certificate", "tls.key": "tls.crt and tls.key",
	} {
		data := maps.Clone(whole)
		delete(data, missing)
		b, err := dial(t.Context(), spec, data)
		if err == nil {
			err = b.Publish(t.Context(), "orders", api.Message{})
			b.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("without %q: got %v, want %q", missing, err, want)
		}
	}
}
