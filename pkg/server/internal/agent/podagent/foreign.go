package podagent

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/internal/agent"
	"fission.local/fission/pkg/server/internal/web"
	"fission.local/fission/pkg/server/internal/workload"
)

// loadCall is the body of the environment protocol's second load call. Images need every key, even an empty one.
type loadCall struct {
	FilePath   string            `json:"filepath"`
	Entrypoint string            `json:"functionName"`
	URL        string            `json:"url"`
	Function   metav1.ObjectMeta `json:"FunctionMetadata"`
	Version    int               `json:"envVersion"`
}

// loadForeign loads a function as Fission's environment protocol says.
func (s *sidecar) loadForeign(ctx context.Context, load *workload.Load) error {
	if load.Directory != "" {
		return errors.New("the environment's image does not support a package's directory; use a built-in runtime")
	}
	uid, at := string(load.Function.UID), s.pod.location
	sentVersions := s.pod.snapshot().SentVersions
	switch version, sent := sentVersions[uid]; {
	case version == load.Version:
		return nil // The image has it still, from an instance that was stopped.
	case sent, len(sentVersions) > 0 && !s.pod.settings.Shared:
		return web.Errorf(http.StatusConflict, "the image has been sent other code already")
	}
	s.recordSent(uid, "")

	path := filepath.Join(at.code, s.codeName(load))
	if err := agent.PlaceCode(ctx, s.pod.archives.open, load, path, s.pod.settings.Limits.WithDefaults()); err != nil {
		return err
	}
	if err := agent.PlaceSecrets(load, at.secrets, at.configs); err != nil {
		return err
	}
	if err := agent.PlaceStateToken(load, at.secrets); err != nil {
		return err
	}
	for _, tree := range []string{
		filepath.Join(at.secrets, agent.StateTokenFile),
		path, filepath.Join(at.secrets, load.Key.Namespace), filepath.Join(at.configs, load.Key.Namespace),
	} {
		if err := share(tree); err != nil {
			return err
		}
	}
	if err := s.specialize(ctx, load, path); err != nil {
		return err
	}
	s.recordSent(uid, load.Version)
	return nil
}

func (s *sidecar) recordSent(uid, version string) {
	s.pod.update(func(state *State) {
		if state.SentVersions == nil {
			state.SentVersions = map[string]string{}
		}
		state.SentVersions[uid] = version
	})
}

func (s *sidecar) codeName(load *workload.Load) string {
	switch {
	case load.Environment.Spec.Version == 1:
		return "user"
	case s.pod.settings.Shared:
		return string(load.Function.UID)
	}
	return "deployarchive"
}

// share lets the image's user, whoever that is, read what the agent wrote. Nobody else is in the pod.
func share(tree string) error {
	return filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeSymlink != 0 {
			return nil // The tree is not there, or the image has added something of its own.
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		owner := info.Mode().Perm() >> 6
		if err := os.Chmod(path, owner<<6|owner<<3|owner); !os.IsPermission(err) {
			return err
		}
		return nil
	})
}

func (s *sidecar) specialize(ctx context.Context, load *workload.Load, path string) (err error) {
	call, contentType, body := "/specialize", "text/plain", []byte(nil)
	if version := load.Environment.Spec.Version; version > 1 {
		call, contentType = "/v2/specialize", "application/json"
		body, err = json.Marshal(loadCall{
			FilePath: path, Entrypoint: load.Function.Spec.Package.FunctionName, Function: load.Function.ObjectMeta,
			Version: version,
		})
		if err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+s.address()+call, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", contentType)
	request.Close = true // An idle connection would occupy an image that serves one at a time.
	response, err := web.Transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("the environment's image did not answer the load call: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	reason, _ := io.ReadAll(io.LimitReader(response.Body, 8<<10)) // Part of a reason is better than none.
	if response.StatusCode == http.StatusNotFound && body != nil {
		reason = append(reason, "\nAn early image has only the first load call, which an environment of --version 1 uses."...)
	}
	return fmt.Errorf("the environment's image answered %s to the load call: %s", response.Status,
		strings.TrimSpace(string(reason)))
}

// ignoreWebSocketEvents answers the calls with which images hold off idle reaping. The
// router counts an open WebSocket as a request in flight, so nothing needs doing.
func ignoreWebSocketEvents() {
	mux := http.NewServeMux()
	for _, path := range []string{"/wsevent/start", "/wsevent/end", "/healthz", "/readiness-healthz"} {
		mux.HandleFunc(path, func(http.ResponseWriter, *http.Request) {})
	}
	listener, err := net.Listen("tcp", "127.0.0.1:8000")
	if err == nil {
		err = web.Serve(context.Background(), listener, mux, 0)
	}
	slog.Warn("WebSocket events are not being answered", "error", err)
}
