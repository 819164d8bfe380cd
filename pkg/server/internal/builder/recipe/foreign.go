package recipe

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/internal/runtimes/descriptor"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/web"
)

// The address and the default command of Fission's builder protocol.
const (
	serverURL      = "http://127.0.0.1:8001/"
	defaultCommand = "/build"
)

const (
	serverStartTimeout = time.Minute
	maxReplyBytes      = 16 << 20
)

type serverReply struct {
	Artifact string `json:"artifactFilename"`
	Log      string `json:"buildLogs"`
}

// buildThroughServer starts the image's build server for this one build. The protocol has
// no way to stop a build, so it is stopped by ending the server.
func (s Site) buildThroughServer(ctx context.Context, job Job, archive string, log, artifact io.Writer) error {
	if job.Directory != "" {
		return errors.New("a builder image does not support a package's directory; use a built-in runtime (--runtime)")
	}
	name := job.Package + "-" + rand.String(6)
	source := filepath.Join(s.Dir, name)
	defer removeAllFrom(s.Dir, name)
	if _, err := job.placeSource(ctx, archive, source, source); err != nil {
		return err
	}
	s.Variables = slices.Concat(s.Variables, job.Variables)
	ctx, stop := context.WithCancelCause(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		stop(s.runServer(ctx, len(job.Secrets) > 0))
	}()
	result, err := callServer(ctx, name, cmp.Or(job.Command, imagesCommand()), log)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	stop(nil)
	<-ended
	if err != nil {
		return err
	}
	if !filepath.IsLocal(result) {
		return fmt.Errorf("the image's build server named no result in its folder (artifactFilename is %q)", result)
	}
	result = filepath.Join(s.Dir, result)
	defer os.RemoveAll(result)
	if err := checkResult(result); err != nil {
		return err
	}
	if err := (&descriptor.Build{Secrets: job.Secrets, Log: log}).HideSecrets(result); err != nil {
		return err
	}
	return deliver(descriptor.Result{Path: result}, job.KeepArchive, artifact)
}

// imagesCommand is Fission's default where the image has it. Fission's own images do not.
func imagesCommand() string {
	if _, err := os.Stat(defaultCommand); err == nil {
		return defaultCommand
	}
	return driver.BuiltinCommand
}

// removeAllFrom removes a build's source and what was named after it.
func removeAllFrom(dir, name string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), name) {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// runServer returns why the server is not running. Its output goes to the pod's log, unless it may be secret.
func (s Site) runServer(ctx context.Context, secret bool) error {
	command := exec.Command(s.Server[0], s.Server[1:]...)
	command.Env = s.Variables
	last := &procgroup.Tail{Size: 2 << 10}
	output := io.MultiWriter(last, os.Stdout)
	if secret {
		output = last
	}
	err := s.Ledger.Run(ctx, command, output, nil)
	if errors.Is(err, os.ErrNotExist) || errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("the builder image has no %s: "+
			"it must hold Fission's build server, or the environment must name a built-in runtime (--runtime)", s.Server[0])
	}
	return fmt.Errorf("the image's build server ended (%s): %s", command.ProcessState,
		cmp.Or(last.String(), fmt.Sprint(err)))
}

func callServer(ctx context.Context, source, command string, log io.Writer) (artifact string, err error) {
	fmt.Fprintf(log, "$ %s\n", command)
	response, err := postWhenListening(ctx, map[string]string{"srcPkgFilename": source, "command": command})
	if err != nil {
		return "", fmt.Errorf("calling the image's build server on port 8001: %w", err)
	}
	defer response.Body.Close()
	var reply serverReply
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply); err != nil {
		return "", fmt.Errorf("the image's build server answered %s, and not in Fission's builder protocol: %w",
			response.Status, err)
	}
	fmt.Fprint(log, reply.Log)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("the build command failed (the image's build server answered %s)", response.Status)
	}
	return reply.Artifact, nil
}

func postWhenListening(ctx context.Context, body map[string]string) (*http.Response, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(serverStartTimeout); ; time.Sleep(20 * time.Millisecond) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, serverURL, bytes.NewReader(text))
		if err != nil {
			return nil, err
		}
		request.Header.Set("Content-Type", "application/json")
		request.Close = true
		response, err := web.Transport.RoundTrip(request)
		if !errors.Is(err, syscall.ECONNREFUSED) || time.Now().After(deadline) {
			return response, err
		}
	}
}
