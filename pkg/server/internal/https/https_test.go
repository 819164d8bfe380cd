package https

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/testutil/acmetest"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/router/access"
	"fission.local/fission/pkg/server/internal/storage/statefile"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/web/http1"
)

func TestOnlyNamesThatAnAuthorityCanCheckAreOrdered(t *testing.T) {
	for host, want := range map[string]bool{
		"shop.example.com": true, "localhost.example.com": true, "": false, "localhost": false, "shop": false,
		"shop.localhost": false, "a.b.localhost": false, "192.0.2.1": false, "::ffff:192.0.2.1": false,
		"*.example.com": false,
	} {
		if api.Certifiable(host) != want {
			t.Errorf("%q: want %v", host, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Settings){
		"<nil>":            func(*Settings) {},
		"Add: --acme":      func(s *Settings) { s.Email = "" },
		"not an address":   func(s *Settings) { s.Email = "Ops <ops@example.test>" },
		"--acme-directory": func(s *Settings) { s.Directory = "" }, // CertMagic would choose a public one.
		"is not a URL":     func(s *Settings) { s.Directory = "http://ca.test" },
		"--acme-root":      func(s *Settings) { s.Root = "text" },
		"--api-host":       func(s *Settings) { s.APIHost = "api.localhost" },
	} {
		settings := Settings{On: true, Email: "ops@example.test", Directory: "https://ca.test/dir", APIHost: "api.test"}
		change(&settings)
		_, err := NewManager(Config{Settings: settings, Files: statefile.Local(t.TempDir())})
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestABadUpdateOfASecretLeavesItsLastCertificate(t *testing.T) {
	chain, key := acmetest.SelfSigned(t, "*.example.test", time.Now().Add(time.Hour))
	ended, endedKey := acmetest.SelfSigned(t, "shop.example.test", time.Now().Add(-time.Hour))
	other, otherKey := acmetest.SelfSigned(t, "other.test", time.Now().Add(time.Hour))
	fromWindows := "\ufeff" + strings.ReplaceAll(chain, "\n", "\r\n")
	var own ownCertificate
	for i, step := range [][3]string{
		{fromWindows, key, "is valid until"}, {chain, otherKey, "does not match"}, {other, otherKey, "other.test"},
		{ended, endedKey, "ended at"}, {chain, "", "needs the keys"}, {chain, key, "is valid until"},
	} {
		secret := &corev1.Secret{Data: map[string][]byte{"tls.crt": []byte(step[0]), "tls.key": []byte(step[1])}}
		secret.UID, secret.ResourceVersion = "one", fmt.Sprint(i)
		own = own.read(secret, "shop.example.test")
		served, state := own.state("own", "shop.example.test")
		if _, err := served.parse(); err != nil || served.Key != key || !strings.Contains(state.Message, step[2]) {
			t.Errorf("step %d: %s, %v", i, state.Message, err)
		}
	}
	if served, _ := own.read(nil, "shop.example.test").state("own", ""); served.Key != "" || !served.Redirect {
		t.Errorf("a deleted Secret leaves %+v", served)
	}
}

func TestTheFrontBelievesNoStranger(t *testing.T) {
	proxies := access.NewProxies("10.0.0.0/8", true)
	front := NewFront(Settings{On: true, Port: 443, APIHost: "api.test"}, web.Peer{}, proxies)
	front.apply(&listing{Hosts: map[string]entry{"shop.test": {Redirect: true}}})
	handler := front.Handler(t.Context(), func(http.ResponseWriter, *http1.Request) {})
	for _, test := range []struct {
		change func(*http.Request)
		want   int
	}{
		{func(*http.Request) {}, http.StatusPermanentRedirect},
		{func(r *http.Request) { r.RemoteAddr = "10.0.0.1:1" }, http.StatusOK},
		{func(r *http.Request) { r.Host = "api.test" }, http.StatusForbidden},
		{func(r *http.Request) { r.ProtoMajor, r.Method = 2, "GET /admin" }, http.StatusBadRequest},
		{func(r *http.Request) { r.ProtoMajor, r.RequestURI = 2, "/admin /x" }, http.StatusBadRequest},
		{func(r *http.Request) { r.ProtoMajor, r.Host = 2, `a";for=b` }, http.StatusBadRequest},
	} {
		request, answer := httptest.NewRequest(http.MethodGet, "http://shop.test/", nil), httptest.NewRecorder()
		request.Header.Set("X-Forwarded-Proto", "https")
		test.change(request)
		if handler.ServeHTTP(answer, request); answer.Code != test.want {
			t.Errorf("%+v gets %d, want %d", request, answer.Code, test.want)
		}
	}
}
