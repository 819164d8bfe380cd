package e2e

import (
	"bufio"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"fission.local/fission/internal/kube"
	"fission.local/fission/internal/testutil/acmetest"
	"fission.local/fission/pkg/server/api"
)

const shopHost = "shop.test"

func TestHTTPS(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	c.mustRefuse(t, "up --https", "--acme-email")
	c.mustRefuse(t, "up --acme-email ops@example.test", "Add: --https")
	// The tests' own default is no URL, so that none of them can reach a public authority.
	c.mustRefuse(t, "up --https --https-port 0 --acme-email ops@example.test", "--acme-directory")
	s := turnOnHTTPS(t, c, "127.0.0.1", 24*time.Hour, "--api-host", apiHost)
	if url := c.run(t, "deploy", "testdata/https", "--name", "shop", "--host", shopHost); url != s.origin(shopHost)+"\n" {
		t.Errorf("deploy prints %q", url)
	}
	for _, step := range []struct {
		name string
		run  func(*testing.T, secureCluster)
	}{
		{"Requests", checkSecureRequests}, {"Streams", checkSecureStreams}, {"Redirects", checkRedirects},
		{"Doors", checkSecureDoors}, {"Failure", checkFailedOrder}, {"Own", checkOwnCertificate},
		{"API", checkPublicAPI}, {"Keys", checkKeysStayIn}, {"Restart", checkSecureRestart},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, s) })
	}
	orders := s.authority.Orders()
	delete(orders, "lost.test")
	if !maps.Equal(orders, map[string]int{shopHost: 1, apiHost: 1}) {
		t.Errorf("the orders are %v", orders)
	}

	c.run(t, "up", "--https=false")
	fetchOver(t, s.transport(false), "http://"+shopHost+"/").want(t, http.StatusOK, "http /")
	eventually(t, func() error {
		if shown := c.run(t, "route", "list", "-o", "json"); strings.Contains(shown, api.ConditionCertificate) {
			return errors.New("the route still has its condition")
		}
		return nil
	})
}

func checkSecureRequests(t *testing.T, s secureCluster) {
	large := strings.Repeat("0123456789", 300_000)
	for _, major := range []int{1, 2} {
		transport := s.transport(major == 2)
		defer transport.CloseIdleConnections()
		got := fetchOver(t, transport, s.origin(shopHost)+"/a%2Fb?c=d")
		got.want(t, http.StatusOK, fmt.Sprintf(`https /a%%2Fb?c=d host="%s:%d";proto=https`, shopHost, s.port))
		if got.ProtoMajor != major {
			t.Errorf("the answer is in %s", got.Proto)
		}
		digest, err := post(&http.Client{Transport: transport}, s.origin(shopHost)+"/digest", large)
		if digest != fmt.Sprintf("%x", sha256.Sum256([]byte(large))) {
			t.Errorf("a large body in HTTP/%d gives %q, %v", major, digest, err)
		}
	}
}

func checkSecureStreams(t *testing.T, s secureCluster) {
	for _, http2 := range []bool{false, true} {
		client := &http.Client{Transport: s.transport(http2), Timeout: patience}
		defer client.CloseIdleConnections()
		response, err := client.Get(s.origin(shopHost) + "/stream")
		must(t, err)
		defer response.Body.Close()
		lines := bufio.NewReader(response.Body)
		first, _ := lines.ReadString('\n')
		fetchOver(t, client.Transport, s.origin(shopHost)+"/finish")
		if rest, err := io.ReadAll(lines); first+string(rest) != "first\nlast\n" || err != nil {
			t.Errorf("the stream gives %q, %q and %v", first, rest, err)
		}
	}
	//nolint:bodyclose // The WebSocket owns the body.
	ws, _, err := websocket.Dial(t.Context(), s.origin(shopHost),
		&websocket.DialOptions{HTTPClient: &http.Client{Transport: s.transport(true)}})
	must(t, err)
	defer ws.CloseNow() //nolint:errcheck // The test is over.
	must(t, ws.Write(t.Context(), websocket.MessageText, []byte("ping")))
	wantMessage(t, ws, "pong")
}

func checkRedirects(t *testing.T, s secureCluster) {
	plain := s.transport(false)
	defer plain.CloseIdleConnections()
	for _, path := range []string{"/", "/a%2Fb?c=d", "//other.test/x", "/.well-known/acme-challenge/none"} {
		for _, host := range []string{shopHost, "SHOP.test."} {
			got := fetchOver(t, plain, "http://"+host+path)
			if got.StatusCode != http.StatusPermanentRedirect || got.Header.Get("Location") != s.origin(shopHost)+path {
				t.Errorf("%s gives %s to %q", got.Request.URL, got.Status, got.Header.Get("Location"))
			}
		}
	}
	// On loopback every peer is a trusted proxy, and this one has ended TLS itself.
	fetchOver(t, plain, "http://"+shopHost+"/", "X-Forwarded-Proto: https").want(t, http.StatusOK, "https /")
	fetchOver(t, plain, s.origin(shopHost)+"/.well-known/acme-challenge/own").want(t, http.StatusOK, "/own")
	for name, host := range map[string]string{"local": "shop.localhost", "address": "192.0.2.1", "any": "stranger.test"} {
		flags := []string{"route", "create", name, "--function", "shop", "--url", "/" + name}
		if name != "any" {
			flags = append(flags, "--host", host)
		}
		s.run(t, flags...)
		fetchOver(t, plain, "http://"+host+"/"+name).want(t, http.StatusOK, "http /")
		if _, err := s.served(host); err == nil {
			t.Errorf("%s has a certificate", host)
		}
	}
}

func checkSecureDoors(t *testing.T, s secureCluster) {
	s.run(t, "secret", "create", "keys", "--from-literal", "ann=a-key-of-ann")
	s.run(t, "fn", "create", "vault", "--code", saying(t, "inside"))
	s.run(t, "route", "create", "vault", "--function", "vault", "--host", shopHost, "--prefix", "/vault",
		"--api-keys", "keys")
	for _, http2 := range []bool{false, true} {
		transport := s.transport(http2)
		defer transport.CloseIdleConnections()
		origin := s.origin(shopHost)
		fetchOver(t, transport, origin+"/vault").want(t, http.StatusUnauthorized, "")
		fetchOver(t, transport, origin+"/vault", "X-API-Key: a-key-of-ann").want(t, http.StatusOK, "inside")
		fetchOver(t, transport, origin+"/fission-function/shop", "Host: localhost").want(t, http.StatusNotFound, "")
	}
}

func checkFailedOrder(t *testing.T, s secureCluster) {
	said, err := s.command("route", "create", "lost", "--function", "shop", "--host", "lost.test", "--url", "/").
		CombinedOutput()
	if err != nil || !strings.Contains(string(said), "lost.test has no valid certificate") ||
		!strings.Contains(string(said), "the authority says") {
		t.Errorf("route create says: %s%v", said, err)
	}
	if listed := s.run(t, "route", "list"); !strings.Contains(listed, "OrderFailed") {
		t.Errorf("route list says:\n%s", listed)
	}
	fetchOver(t, s.transport(false), "http://lost.test/").want(t, http.StatusOK, "http /")
	s.run(t, "route", "delete", "lost")
}

func checkOwnCertificate(t *testing.T, s secureCluster) {
	const host = "own.test"
	write := func(verb, name string) (chain string) {
		chain, key := acmetest.SelfSigned(t, name, time.Now().Add(time.Hour))
		s.run(t, "secret", verb, "own", "--from-file", "tls.crt="+writeFile(t, "chain", chain),
			"--from-file", "tls.key="+writeFile(t, "key", key))
		return chain
	}
	serves := func(want string) {
		t.Helper()
		eventually(t, func() error {
			if got, err := s.served(host); got != want {
				return errors.Join(errors.New("the host has another certificate"), err)
			}
			return nil
		})
	}
	first := write("create", host)
	s.run(t, "route", "create", "own", "--function", "shop", "--host", host, "--url", "/", "--tls-secret", "own")
	serves(first)
	second := write("update", host)
	serves(second)
	write("update", "another.test")
	s.run(t, "route", "wait", "own", "--for", "condition=Certificate=False", "--timeout", patience.String())
	serves(second)
	s.run(t, "secret", "delete", "own", "--force")
	serves("")
	fetchOver(t, s.transport(false), "http://"+host+"/").want(t, http.StatusPermanentRedirect, "")
	s.run(t, "route", "delete", "own")
}

func checkPublicAPI(t *testing.T, s secureCluster) {
	s.awaitAPI(t)
	token, transport := s.client(t).Token, s.transport(true)
	defer transport.CloseIdleConnections()
	credential := api.TokenHeader + ": " + token
	fetchOver(t, transport, s.origin(apiHost)+"/v2/info").want(t, http.StatusUnauthorized, "")
	fetchOver(t, transport, s.origin(apiHost)+"/v2/info", credential).want(t, http.StatusOK, s.origin(apiHost))
	fetchOver(t, transport, "http://"+apiHost+"/v2/info", credential).want(t, http.StatusForbidden, "only over HTTPS")
	fetchOver(t, transport, s.origin(apiHost)+"/internal/certificates", credential).want(t, http.StatusNotFound, "")
	s.mustRefuse(t, "route create taken --function shop --url /v2/info --host "+apiHost, "--api-host")
	if runtime.GOOS != "linux" {
		t.Skip("only on Linux can a variable name the roots")
	}
	ci := s.fromAfar(t, token)
	url := ci.run(t, "deploy", "testdata/https", "--name", "shop", "--env-var", "RELEASE=2")
	if url != s.origin(shopHost)+"\n" {
		t.Errorf("deploy prints %q", url)
	}
	if answer := ci.run(t, "fn", "test", "vault"); !strings.Contains(answer, "inside") {
		t.Errorf("fn test prints %q", answer)
	}
}

func checkKeysStayIn(t *testing.T, s secureCluster) {
	client := s.client(t)
	fetchOver(t, http.DefaultTransport, client.URL+"/internal/certificates", api.TokenHeader+": "+client.Token).
		want(t, http.StatusUnauthorized, "")
	file, err := os.Stat(filepath.Join(s.home, "embedded", "data", "certificates-v1.json"))
	must(t, err)
	if file.Mode().Perm() != 0o600 {
		t.Errorf("the keys' file has the mode %v", file.Mode())
	}
	dump := filepath.Join(t.TempDir(), "dump.tgz")
	s.run(t, "dump", "--secrets", "--file", dump)
	content := gunzipped(t, dump)
	if !strings.Contains(content, shopHost) || strings.Contains(content, "PRIVATE KEY") {
		t.Error("the dump lacks the route, or holds a key")
	}
}

func checkSecureRestart(t *testing.T, s secureCluster) {
	before, callers := s.client(t), s.probeSecurely(t, shopHost)
	s.run(t, "up", "--max-builds", "3")
	if seen := callers.finish(t); len(seen) != 1 {
		t.Errorf("callers have seen these certificates: %v", seen)
	}
	s.run(t, "down")
	s.run(t, "up")
	fetchOver(t, s.transport(true), s.origin(shopHost)).want(t, http.StatusOK, "https /")
	if _, err := before.Info(t.Context()); err != nil {
		t.Errorf("the API's address or its token has changed: %v", err)
	}
}

func TestHTTPSRenewsUnderLoad(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	s := turnOnHTTPS(t, c, "127.0.0.1", 9*time.Second)
	c.run(t, "deploy", "testdata/https", "--name", "shop", "--host", shopHost)
	callers := s.probeSecurely(t, shopHost)
	callers.awaitCertificates(t, 2)
	callers.finish(t)
}

func TestKindRoutersShareCertificates(t *testing.T) {
	c := kind.exclusive(t)
	gateway := docker(t, "inspect", "--format={{.NetworkSettings.Networks.kind.Gateway}}", c.controlPlane(t))[0]
	t.Cleanup(func() { c.run(t, "up", "--https=false", "--api-host", "") })
	s := turnOnHTTPS(t, c, gateway, 21*time.Second, "--api-host", apiHost)
	var pods []string
	eventually(t, func() error {
		pods = strings.Fields(c.mustKubectl(t, "", "get", "pods", "-n", kube.Namespace,
			"-l", kube.ComponentLabel+"="+kube.Router, "-o=jsonpath={.items[*].metadata.name}"))
		if len(pods) != 2 {
			return fmt.Errorf("the routers are %v", pods)
		}
		return nil
	})
	client := c.kubernetes(t)
	dial := func(pod string, port int) acmetest.Dial {
		return func() (net.Conn, error) { return client.DialPod(kube.Namespace, pod, port) }
	}
	s.authority.SendTo(dial(pods[0], kube.RouterPort), dial(pods[1], kube.RouterPort))
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "shop", "--env", "node", "--code", saying(t, "hello"))
	c.run(t, "route", "create", "shop", "--function", "shop", "--host", shopHost, "--url", "/", "--method", "POST")
	c.run(t, "route", "wait", "shop", "--for", "condition=Certificate", "--timeout", patience.String())

	callers := s.probeSecurely(t, shopHost)
	callers.awaitCertificates(t, 2)
	// The routers serve on without the controller, and the next one has the certificates.
	c.mustKubectl(t, "", "delete", "pods", "-n", kube.Namespace, "-l", kube.ComponentLabel+"="+kube.Controller)
	callers.awaitCertificates(t, 3)
	callers.finish(t)
	for i, pod := range pods {
		if s.authority.Answered(i) == 0 {
			t.Errorf("%s has answered no challenge", pod)
		}
	}
	eventually(t, func() error {
		first, err := servedOver(dial(pods[0], kube.RouterHTTPSPort), shopHost)
		if second, _ := servedOver(dial(pods[1], kube.RouterHTTPSPort), shopHost); err != nil || first != second {
			return errors.Join(errors.New("the routers have not the same certificate"), err)
		}
		return nil
	})
	s.awaitAPI(t)
	remote := &api.Client{URL: s.origin(apiHost), Token: c.client(t).Token, Transport: s.transport(true)}
	if _, err := api.Of[*api.Function](remote).Get(t.Context(), c.namespace, "shop"); err != nil {
		t.Error(err)
	}
}
