package buildpod

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"fission.local/fission/internal/pack"
	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/web"
)

// Role is this program's role in a builder pod.
const Role = "builder"

const (
	agentPort     = "18001"
	buildPath     = "/v3/build"
	tokenVariable = "FISSION_BUILDER_TOKEN"
	pieceBytes    = 256 << 10
)

// Main serves builds in a builder pod. Server is the command line of a foreign image's build server.
func Main(ctx context.Context, server []string) error {
	token := os.Getenv(tokenVariable)
	if err := os.Unsetenv(tokenVariable); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", ":"+agentPort)
	if err != nil {
		return err
	}
	site := recipe.Site{
		Dir: workDir, Cache: cacheDir + "/builds", Variables: os.Environ(), Ledger: procgroup.Unrecorded(), Server: server,
	}
	return web.Serve(ctx, listener, newAgent(token, site), 0)
}

type agent struct {
	site recipe.Site
	// mu keeps a build from starting while a cancelled one is still being stopped.
	mu sync.Mutex
}

func newAgent(token string, site recipe.Site) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST "+buildPath, web.Handler((&agent{site: site}).build))
	return web.Require(token, routes)
}

// build takes the job and then the source archive as the request's body, so that the pod needs no access to the
// controller.
func (a *agent) build(w http.ResponseWriter, r *http.Request) error {
	var job recipe.Job
	decoder := json.NewDecoder(r.Body)
	if err := decoder.Decode(&job); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	source := filepath.Join(a.site.Dir, ".source")
	defer os.Remove(source)
	if err := pack.WriteFile(source, io.MultiReader(decoder.Buffered(), r.Body), 0o600); err != nil {
		return err
	}
	// The controller knows by the header that this pod has taken the build.
	_ = http.NewResponseController(w).Flush()
	log, artifact := logWriter{w}, bufio.NewWriterSize(artifactWriter{w}, pieceBytes)
	last := frame{Done: true}
	if err := cmp.Or(a.site.Build(r.Context(), job, source, log, artifact), artifact.Flush()); err != nil {
		last.Error = err.Error()
	}
	_ = sendFrame(w, last, nil)
	return nil
}
