package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// wantStatus sends a GET to the router, with headers as pairs of name and value.
func (c *cluster) wantStatus(t *testing.T, path string, status int, headers ...string) {
	t.Helper()
	router := &deployedApp{url: c.routerURL, client: patientClient}
	wantAnswer(t, router.open(t, "GET "+path, nil, headers...), status)
}

func TestDevsRouteHasTheFunctionsChecksAndEndsWithIt(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node")
		file, path := writeFile(t, "hello.js", answering("one")), "/"+c.namespace+"/dev"
		c.run(t, "secret", "create", "callers", "--from-literal", "ann=ann-key")
		c.run(t, "secret", "create", "others", "--from-literal", "bob=bob-key")
		c.run(t, "deploy", file, "--prefix", "/"+c.namespace+"/live", "--api-keys", "callers")

		dev := startPiped(t, c.command("dev", file, "--url", path))
		dev.await(t, `✓ (deployed|up to date)`)
		c.wantStatus(t, path, http.StatusUnauthorized)
		c.wantStatus(t, path, http.StatusOK, "X-API-Key", "ann-key")
		c.run(t, "route", "update", "hello-url", "--api-keys", "others")
		c.wantStatus(t, path, http.StatusUnauthorized, "X-API-Key", "ann-key")
		dev.end(t, syscall.SIGINT)
		c.wantStatus(t, path, http.StatusNotFound, "X-API-Key", "bob-key")
		c.wantStatus(t, "/"+c.namespace+"/live", http.StatusOK, "X-API-Key", "bob-key")
	})
}

func TestNoSpellingReachesAProtectedPathOfARealFramework(t *testing.T) {
	t.Parallel()
	c, dir := embeddedWithNode(t), nodeSamples(t)
	c.run(t, "secret", "create", "callers", "--from-literal", "ann=ann-key")
	for _, file := range []string{"express.cjs", "fastify.cjs", "hono.mts"} {
		app := c.deployApp(t, dir, "--entrypoint", file, "--kind", "app", "--rate-limit", "1000/s")
		if file == "express.cjs" {
			wantAnswer(t, app.open(t, "GET /ORIGIN", nil), http.StatusOK, "/ORIGIN")
			host := c.namespace + ".localhost"
			c.run(t, "route", "create", "part", "--function", c.namespace, "--host", host, "--prefix", "/origin",
				"--keepprefix", "--api-keys", "callers")
		}
		for _, request := range []string{
			"GET /origin", "GET /ORIGIN", "GET /Origin/", "GET /%6Frigin", "GET /x/../origin", "GET /x/%2e%2e/origin",
			"GET /origin;a", "HEAD /origin", "PATCH /origin",
		} {
			wantAnswer(t, app.open(t, request, nil), http.StatusUnauthorized)
		}
		wantAnswer(t, app.open(t, "GET /origin", nil, "X-API-Key", "ann-key"), http.StatusOK)
		wantAnswer(t, app.open(t, "GET /cookies", nil), http.StatusOK)
	}
}

func TestKindAProtectedFunctionHasNoService(t *testing.T) {
	t.Parallel()
	c := kind.shared(t)
	c.createNodeEnvironment(t)
	file := writeFile(t, "hello.js", answering("one"))
	c.run(t, "fn", "create", "hello", "--env", "node", "--code", file, "--executortype", "newdeploy",
		"--url", "/"+c.namespace)
	awaitServices := func(want int) {
		eventually(t, func() error {
			names, err := c.kubectl(t, "", "get", "services", "-n", c.namespace, "-o", "name")
			if got := strings.Count(names, "service/"); err == nil && got != want {
				return fmt.Errorf("there are %d Services, want %d", got, want)
			}
			return err
		})
	}
	awaitServices(1)
	c.run(t, "route", "update", "hello-url", "--api-keys", "callers")
	awaitServices(0)
	c.run(t, "route", "update", "hello-url", "--public")
	awaitServices(1)
}
