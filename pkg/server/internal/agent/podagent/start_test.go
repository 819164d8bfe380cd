package podagent

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
)

func TestAnImageWithNoRootsGetsThePublicOnes(t *testing.T) {
	variables := map[string]string{}
	err := supplyRoots(fstest.MapFS{"etc/ssl/certs/ca-certificates.crt": {}}, t.TempDir(), variables)
	if err != nil || len(variables) > 0 {
		t.Errorf("an image with roots of its own got %v (%v)", variables, err)
	}
	err = supplyRoots(fstest.MapFS{}, t.TempDir(), variables)
	if roots, _ := os.ReadFile(variables["SSL_CERT_FILE"]); err != nil || !x509.NewCertPool().AppendCertsFromPEM(roots) {
		t.Errorf("got %d bytes with no certificate in them (%v)", len(roots), err)
	}
}

func TestTheNextAgentRemovesTheSecretsOfALoadThatWasKilled(t *testing.T) {
	place := location{code: t.TempDir(), secrets: t.TempDir(), configs: t.TempDir()}
	for _, folder := range []string{"shop/db", "mounted-by-the-user"} {
		if err := os.MkdirAll(filepath.Join(place.secrets, folder), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if err := place.recordTenant("shop"); err != nil {
		t.Fatal(err)
	}
	next, err := newBuiltin(&pod{location: place})
	if err != nil {
		t.Fatal(err)
	}
	defer next.host.Close()
	if left, _ := os.ReadDir(place.secrets); len(left) != 1 || left[0].Name() != "mounted-by-the-user" {
		t.Errorf("the folder holds %v", left)
	}
}
