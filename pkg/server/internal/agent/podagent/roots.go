package podagent

import (
	"encoding/pem"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// supplyRoots gives functions the public CA roots where an image has none, as debian:bookworm-slim does not.
// Image is the container's file system, and dir a folder that the agent can write to.
func supplyRoots(image fs.FS, dir string, variables map[string]string) error {
	exists := func(path string) bool { _, err := fs.Stat(image, path); return err == nil }
	if variables["SSL_CERT_FILE"]+variables["SSL_CERT_DIR"] != "" ||
		slices.ContainsFunc([]string{"etc/ssl/certs", "etc/ssl/cert.pem", "etc/pki/tls/certs"}, exists) {
		return nil
	}
	var roots []byte
	for root := range bundle.Roots() {
		if root.Constraint == nil { // A file cannot say that a root is trusted only in part.
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	variables["SSL_CERT_FILE"] = filepath.Join(dir, "ca-certificates.crt")
	return os.WriteFile(variables["SSL_CERT_FILE"], roots, 0o644)
}
