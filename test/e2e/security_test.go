package e2e

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/internal/kube"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// inspector makes the requests that its body lists, and answers with their statuses and with
// what it can see around it.
const inspector = `
const fs = require('fs');
module.exports = async ({request}) => {
	const statuses = {};
	for (const line of request.body.split('\n')) {
		const [method, url] = line.split(' ');
		statuses[line] = (await fetch(url, {method})).status;
	}
	const serviceAccount = fs.existsSync('/var/run/secrets/kubernetes.io');
	return {status: 200, body: {statuses, variables: process.env, uid: process.getuid(), serviceAccount}};
};`

func TestAFunctionGetsNothingFromTheComponents(t *testing.T) {
	t.Parallel()
	t.Run("Embedded", func(t *testing.T) {
		c := embedded.unstarted(t)
		c.extraVariables = []string{"USERS_OWN_SECRET=hunter2"}
		must(t, c.up())
		checkIsolation(t, c, controllerRequests(c.client(t).URL))
	})
	t.Run("Kind", func(t *testing.T) {
		checkIsolation(t, kind.shared(t), append(controllerRequests(kube.ControllerURL),
			"GET "+kube.ExecutorURL+"/v1/live", "GET "+kube.ExecutorURL+"/v1/table",
			"PUT "+kube.ExecutorURL+"/v1/proposals/any",
			"GET "+kube.RouterInternalURL+"/fission-function/default/any"))
	})
}

func controllerRequests(url string) (requests []string) {
	for _, request := range []string{
		"GET /v2/info", "GET /v2/secrets", "POST /v2/functions", "GET /v2/archives", "GET /v2/live",
		"GET /v2/invoke/default/any",
		"GET /v2/topics", "GET /proxy/workflows-apiserver/x", "GET /internal/archive", "POST /internal/logs",
	} {
		requests = append(requests, strings.Replace(request, " ", " "+url, 1))
	}
	return requests
}

func checkIsolation(t *testing.T, c *cluster, requests []string) {
	c.createNodeEnvironment(t)
	c.run(t, "fn", "create", "inspector", "--code", writeFile(t, "fn.js", inspector))
	var seen struct {
		Statuses       map[string]int
		Variables      map[string]string
		UID            int
		ServiceAccount bool
	}
	if err := json.Unmarshal([]byte(c.call(t, "inspector", strings.Join(requests, "\n"))), &seen); err != nil {
		t.Fatal(err)
	}
	for _, request := range requests {
		if seen.Statuses[request] != http.StatusUnauthorized {
			t.Errorf("%s: got %d", request, seen.Statuses[request])
		}
	}
	variables := fmt.Sprint(seen.Variables)
	if strings.Contains(variables, "hunter2") || strings.Contains(variables, c.client(t).Token) {
		t.Errorf("the function's variables are %s", variables)
	}
	if c.driver == local.Kind && (seen.ServiceAccount || seen.UID == 0) {
		t.Errorf("the function runs as %d; it has a service account token: %t", seen.UID, seen.ServiceAccount)
	}
	// No variable, such as the one for publishing, opens the control API.
	for name, value := range seen.Variables {
		client := c.client(t)
		client.Token = value[strings.LastIndexAny(value, "/=")+1:]
		if _, err := client.Info(t.Context()); err == nil {
			t.Errorf("%s opens the control API", name)
		}
	}
}

func TestOnlyTheUserCanReadTheHomeAndOnlyThisMachineReachIt(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		token, holders := c.client(t).Token, 0
		_ = filepath.WalkDir(c.home, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() || strings.Contains(path, "/data/") {
				return nil
			}
			if content, _ := os.ReadFile(path); strings.Contains(string(content), token) {
				holders++
				if info, _ := entry.Info(); info.Mode().Perm() != 0o600 {
					t.Errorf("%s holds the token, with mode %s", path, info.Mode())
				}
			}
			return nil
		})
		if holders == 0 {
			t.Error("no file holds the token")
		}
		addresses := []string{c.routerURL, c.client(t).URL}
		if c.driver == local.Kind {
			for _, word := range docker(t, "port", c.componentPods(t, kube.Controller)[0].Spec.NodeName) {
				if strings.Contains(word, ":") {
					addresses = append(addresses, word)
				}
			}
		}
		for _, address := range addresses {
			if !strings.HasPrefix(strings.TrimPrefix(address, "http://"), "127.0.0.1:") {
				t.Errorf("something listens on %s", address)
			}
		}
	})
}

func TestSecretsStayInTheirNamespaceAndOutOfSight(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		c.run(t, "secret", "create", "key", "--from-literal", "password=hunter2")
		_, refusal := c.try("fn", "create", "fn", "--secret", "key", "--code", writeFile(t, "fn.js", "not JavaScript"))
		wantParts(t, fmt.Sprint(refusal), "SyntaxError")
		_, failure := c.try("fn", "test", "fn")
		shown := fmt.Sprint(refusal, failure)
		for _, command := range []string{
			"secret list -o json", "secret list -o wide", "fn describe fn", "fn logs fn", "fn get fn -o yaml",
		} {
			shown += c.run(t, strings.Fields(command)...)
		}
		if strings.Contains(shown, "hunter2") || strings.Contains(shown, "aHVudGVyMg") {
			t.Errorf("the secret shows in %s", shown)
		}
		_, err := api.Of[*api.Function](c.client(t)).Modify(t.Context(), c.namespace, "fn", func(fn *api.Function) error {
			fn.Spec.Secrets = []api.Reference{{Namespace: kube.Namespace, Name: kube.TokenSecret}}
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "only from its own namespace") {
			t.Errorf("got %v", err)
		}
	})
}

func TestAPackageURLCannotReachTheInstallationItself(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		client, controller := c.client(t), kube.ControllerURL
		if c.driver == local.Embedded {
			controller = client.URL
		}
		var warnings []string
		client.Warn = func(warning string) { warnings = append(warnings, warning) }
		pkg := &api.Package{
			Spec: api.PackageSpec{
				Environment: api.Reference{Name: "any"}, Deployment: api.Archive{URL: controller + "/healthz"},
			},
		}
		pkg.Namespace, pkg.Name = c.namespace, "inward"
		_, err := api.Of[*api.Package](client).Create(t.Context(), pkg)
		if !strings.Contains(fmt.Sprint(err, warnings), "are not fetched") {
			t.Errorf("got %v and %q", err, warnings)
		}
	})
}
