package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// pushCode makes an image whose /app/index.js answers with some text.
func pushCode(t *testing.T, image, answer string) {
	t.Helper()
	dir := writeProject(t, map[string]string{"app/index.js": string(nodeCode(answer)), "other": "not code"})
	packed := runTool(t, dir, "tar", "-cf", "-", "app", "other")
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader(packed)), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	tag, _ := name.NewTag(image)
	built, _ := mutate.AppendLayers(empty.Image, layer)
	if err := remote.Write(tag, built); err != nil {
		t.Fatal(err)
	}
}

func TestAnImageIsAPackageAndItsRevisionsOutlastItsTag(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.createNodeEnvironment(t)
		var host string
		if c.driver == local.Kind {
			host = serveRegistry(t, c)
		} else {
			server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
			defer server.Close()
			host = server.Listener.Addr().String()
		}
		image, packages := host+"/hello:latest", api.Of[*api.Package](c.client(t))
		pkg := func(digest string) *api.Package {
			p := &api.Package{Spec: api.PackageSpec{Deployment: api.ImageArchive(image)}}
			p.Namespace, p.Name, p.Spec.Environment.Name = c.namespace, "code", "node"
			p.Spec.Deployment.OCI.SubPath, p.Spec.Deployment.OCI.Digest = "app", digest
			return p
		}
		pushCode(t, image, "one")
		_, err := packages.Create(t.Context(), pkg("sha256:"+strings.Repeat("0", 64)))
		wantParts(t, fmt.Sprint(err), "wrong digest")
		succeeds[*api.Package](t)(packages.Create(t.Context(), pkg("")))
		c.run(t, "fn", "create", "hello", "--pkg", "code")
		c.wantAnswer(t, "hello", "one")

		pushCode(t, image, "two")
		succeeds[*api.Package](t)(packages.Update(t.Context(), pkg("")))
		c.wantAnswer(t, "hello", "two")
		wantParts(t, c.run(t, "fn", "test", "hello@1"), "one")
		c.run(t, "fn", "rollback", "hello")
		c.wantAnswer(t, "hello", "one")
	})
}
