package nats

import (
	"crypto/tls"
	"maps"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"fission.local/fission/internal/brokers/brokertest"
	"fission.local/fission/pkg/server/api"
)

func TestSecretHoldsTokenAndCertificates(t *testing.T) {
	certificate, key := brokertest.Certificate(t)
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		t.Fatal(err)
	}
	whole := map[string][]byte{"token": []byte("sesame\n"), "ca.crt": certificate, "tls.crt": certificate, "tls.key": key}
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
