package e2e

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/testutil/prereq"
)

func TestOneServerFromOtherMachines(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	s := turnOnHTTPS(t, c, "127.0.0.1", 24*time.Hour, "--api-host", apiHost)
	s.awaitAPI(t)
	dir := filepath.Join(writeProject(t, map[string]string{"shop/server.js": teamApp, "shop/package.json": "{}"}), "shop")
	join := func(name string, flags ...string) *teammate {
		m := s.invite(t, name, dir, flags...)
		m.cluster = s.fromAfar(t, m.Token)
		m.namespace = ""
		return m
	}
	ci, viewer := join("ci", "--role", "deployer", "--allow", "shop-*"), join("viewer", "--role", "viewer")
	const onlyThere = "works only on the server's own machine"

	ci.does("status", "Router:     "+s.routerURL)
	ci.does("deploy -n shop-plain", s.routerURL+"/shop\n", onlyThere)
	preview := strings.Replace(s.routerURL, "127.0.0.1", "shop.pr-1.localhost", 1)
	ci.does("deploy --stage pr-1", preview+"\n", onlyThere)
	said := ci.does("deploy --stage production --host "+shopHost, s.origin(shopHost))
	if strings.Contains(said, "Warning") {
		t.Errorf("a deploy to a host says:\n%s", said)
	}
	ci.does("stage list", " "+shopHost+" ", " shop.pr-1.localhost ")
	ci.cannot("token create --username a --password b", "--router-url")
	viewer.cannot("fn test shop --stage production", `Error: user "`+viewer.Name+`" is a viewer`)

	// The server's user must not be told to get Docker, and a laptop's tools have no bearing on the server.
	if said, _ := s.try("doctor"); strings.Contains(said, " engine ") || !strings.Contains(said, " node ") {
		t.Errorf("on the server, doctor says:\n%s", said)
	}
	if said := viewer.does("doctor", "controller is running"); strings.Contains(said, " disk ") {
		t.Errorf("on a laptop, doctor says:\n%s", said)
	}
	s.run(t, "user", "remove", viewer.Name)
	viewer.cannot("doctor", "refuses the token")
	viewer.cannot("status", "refuses the token")

	t.Run("Restore", func(t *testing.T) {
		dump := filepath.Join(t.TempDir(), "dump")
		ci.does("dump --stage production --file " + dump)
		plain := &teammate{cluster: embedded.private(t).in(""), t: t}
		plain.does("restore --dry-run --file "+dump, shopHost+" over HTTPS")
		plain.does("restore --file "+dump, shopHost+" over HTTPS", "fission up --https")
		ci.does("stage delete production --yes")
		if said := ci.does("restore --file " + dump); strings.Contains(said, "over HTTPS") {
			t.Errorf("with HTTPS on, restore says:\n%s", said)
		}
	})
	t.Run("Keys", func(t *testing.T) { checkCodeCannotReadKeys(t, s) })
}

// checkCodeCannotReadKeys takes a cluster that has a certificate and a user.
func checkCodeCannotReadKeys(t *testing.T, s secureCluster) {
	if s.confinement(t) == confine.None {
		prereq.Missing(t, "this kernel has no Landlock")
	}
	s.run(t, "fn", "create", "probe", "--code", "testdata/confined/probe.js")
	read := func(path string) string {
		return s.textOf(t, "probe", "?"+url.Values{"do": {"read"}, "with": {path}}.Encode())
	}
	if got := read("/etc/passwd"); got != "ok" {
		t.Fatalf("a function reads nothing: %s", got)
	}
	for name, holds := range map[string]string{
		"api.json": s.client(t).Token, "server.json": s.client(t).Token,
		"data/certificates-v1.json": apiHost, "data/users-v1.json": "deployer",
	} {
		path := filepath.Join(s.home, "embedded", name)
		if content, err := os.ReadFile(path); !strings.Contains(string(content), holds) {
			t.Errorf("%s is not the file that is meant: %v", name, err)
		}
		if got := read(path); !strings.Contains(got, "EACCES") {
			t.Errorf("a function reads %s: %s", name, got)
		}
		if _, err := s.try("run", "probe", "--", "cat", path); !strings.Contains(fmt.Sprint(err), "Permission denied") {
			t.Errorf("a command reads %s: %v", name, err)
		}
	}
}
