package broker

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/pkg/server/api"
)

func TestSecretHoldsTokenAndCertificates(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // Its certificate is good for 127.0.0.1.
	lender.Close()
	pair := lender.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})
	whole := map[string][]byte{
		"token": []byte("sesame\n"), "ca.crt": certificate,
		"tls.crt": certificate, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
	}
	theirs, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir(), Authorization: "sesame",
		TLSTimeout: 30, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}, ClientAuth: tls.RequireAnyClientCert},
	})
	if err != nil {
		t.Fatal(err)
	}
	theirs.Start()
	defer theirs.Shutdown()
	if !theirs.ReadyForConnections(time.Minute) {
		t.Fatal("the server did not start")
	}

	for missing, want := range map[string]string{"": "", "token": "Authorization", "ca.crt": "certificate", "tls.key": "tls.crt and tls.key"} {
		data := maps.Clone(whole)
		delete(data, missing)
		b, err := DialNATS(theirs.ClientURL(), &corev1.Secret{Data: data})
		if err == nil {
			err = b.Publish(t.Context(), "orders", api.Message{})
			b.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("without %q: got %v, want %q", missing, err, want)
		}
	}
}
