package kube

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

// loadAs returns a client of a server that answers with the request's Authorization.
func loadAs(t *testing.T, user string) *Client {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	err := os.WriteFile(file, fmt.Appendf(nil, `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: %q, insecure-skip-tls-verify: true}}]
users: [{name: u, user: %s}]`, server.URL, user), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	client, err := Load(file, "")
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func wantToken(t *testing.T, client *Client, token string) {
	if got, err := client.Request(http.MethodGet, "/version").DoRaw(t.Context()); string(got) != "Bearer "+token {
		t.Errorf("the server got %q (%v)", got, err)
	}
}

func TestTheOIDCProviderSendsItsToken(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"exp": 99999999999}`)) + ".e30"
	wantToken(t, loadAs(t, fmt.Sprintf(
		`{auth-provider: {name: oidc, config: {idp-issuer-url: "https://127.0.0.1:9", client-id: c, id-token: %s}}}`,
		token)), token)
}

func TestAnExecPluginRunsBeforeAnyRequestAndItsDeadline(t *testing.T) {
	const version = "client.authentication.k8s.io/v1"
	credential := filepath.Join(t.TempDir(), "credential")
	text := fmt.Appendf(nil, `{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": "sesame"}}`, version)
	if err := os.WriteFile(credential, text, 0o600); err != nil {
		t.Fatal(err)
	}
	client := loadAs(t,
		fmt.Sprintf(`{exec: {apiVersion: %s, interactiveMode: Never, command: cat, args: [%q]}}`, version, credential))
	if err := os.Remove(credential); err != nil { // The plugin would fail from now on.
		t.Fatal(err)
	}
	wantToken(t, client, "sesame")
}
