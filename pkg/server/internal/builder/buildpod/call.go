package buildpod

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"

	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/web"
)

// submit hands a build to a pod's agent, and returns the frames of its answer.
func submit(ctx context.Context, agent web.Peer, job recipe.Job, source string) (io.ReadCloser, error) {
	text, err := json.Marshal(job)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	body := struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(text), file), file}
	request, err := agent.NewRequest(ctx, http.MethodPost, buildPath, body)
	if err != nil {
		file.Close()
		return nil, err
	}
	request.Close = true // The next pod at this address may be another.
	response, err := web.Transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return nil, fmt.Errorf("it answered %s: %s", response.Status, reason)
	}
	return response.Body, nil
}
