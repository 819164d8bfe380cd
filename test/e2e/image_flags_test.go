package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
)

func TestImagesWorkThroughFlagsSpecsAndDumps(t *testing.T) {
	t.Parallel()
	c := embedded.private(t)
	c.needs(t, "node")
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	image := server.Listener.Addr().String() + "/hello:latest"
	pushCode(t, image, "one")
	c.run(t, "fn", "create", "hello", "--env", "node", "--oci", image, "--entrypoint", "app/index")
	c.wantAnswer(t, "hello", "one")
	pushCode(t, image, "two")
	c.run(t, "fn", "update", "hello", "--oci", image)
	c.wantAnswer(t, "hello", "two")
	c.mustRefuse(t, "pkg getdeploy hello-code", "the code is in the image")

	specs := filepath.Join(t.TempDir(), "specs")
	c.run(t, "spec", "init", "--specdir", specs)
	c.run(t, "fn", "create", "stated", "--env", "node", "--oci", image, "--entrypoint", "app/index",
		"--spec", "--specdir", specs)
	c.run(t, "deploy", specs)
	c.wantAnswer(t, "stated", "two")
	wantText(t, c.run(t, "spec", "apply", "--specdir", specs), "Everything up to date.")

	file, restored := c.dump(t), embedded.private(t).in(c.namespace)
	restored.restore(t, file)
	restored.wantAnswer(t, "hello", "two")
	restored.wantNothingToRestore(t, file)
}
