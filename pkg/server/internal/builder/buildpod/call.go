package buildpod

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/web"
)

// errLost marks a failure of the pod, and not of the build.
var errLost = errors.New("lost the builder pod")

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

// relay passes on a build's output and result, and returns how it ended.
func relay(frames io.Reader, log, artifact io.Writer) error {
	for decoder := json.NewDecoder(frames); ; {
		var next frame
		if err := decoder.Decode(&next); err != nil {
			return fmt.Errorf("%w: %w", errLost, err)
		}
		var err error
		switch {
		case next.Error != "":
			return errors.New(next.Error)
		case next.Done:
			return nil
		case len(next.Log) > 0:
			_, err = log.Write(next.Log)
		default:
			_, err = artifact.Write(next.Artifact)
		}
		if err != nil {
			return err
		}
	}
}
