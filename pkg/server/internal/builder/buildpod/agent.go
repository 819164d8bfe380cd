package buildpod

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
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
	buildPath     = "/v2/build"
	tokenVariable = "FISSION_BUILDER_TOKEN"
)

// frame is one piece of the agent's answer. The last is Done, with an Error if the build failed.
type frame struct {
	Log      []byte `json:"log,omitempty"`
	Artifact []byte `json:"artifact,omitempty"`
	Done     bool   `json:"done,omitempty"`
	Error    string `json:"error,omitempty"`
}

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
	stream := web.NewStream(w)
	log := frameWriter{stream, func(data []byte) frame { return frame{Log: data} }}
	artifact := bufio.NewWriterSize(frameWriter{stream, func(data []byte) frame { return frame{Artifact: data} }}, 64<<10)
	last := frame{Done: true}
	if err := cmp.Or(a.site.Build(r.Context(), job, source, log, artifact), artifact.Flush()); err != nil {
		last.Error = err.Error()
	}
	stream.Send(last)
	return nil
}

type frameWriter struct {
	stream web.Stream
	wrap   func([]byte) frame
}

func (f frameWriter) Write(data []byte) (int, error) {
	if !f.stream.Send(f.wrap(data)) || !f.stream.Flush() {
		return 0, errors.New("the controller has disconnected")
	}
	return len(data), nil
}
