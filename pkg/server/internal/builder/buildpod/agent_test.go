package buildpod

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"fission.local/fission/internal/procgroup"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/builder/recipe"
	"fission.local/fission/pkg/server/internal/web"
)

func TestTheAgentRelaysABuild(t *testing.T) {
	server := httptest.NewServer(newAgent("token",
		recipe.Site{Dir: t.TempDir(), Cache: t.TempDir(), Variables: os.Environ(), Ledger: procgroup.Unrecorded()}))
	defer server.Close()
	source, content := filepath.Join(t.TempDir(), "source"), bytes.Repeat([]byte("\x00\xff\n"), 100_000)
	if err := os.WriteFile(source, content, 0o600); err != nil {
		t.Fatal(err)
	}
	var log, artifact bytes.Buffer
	build := func(token, command string) error {
		job := recipe.Job{Runtime: api.Binary, Command: command, KeepArchive: true}
		frames, err := submit(t.Context(), web.Peer{URL: server.URL, Token: token}, job, source)
		if err != nil {
			return err
		}
		defer frames.Close()
		return relay(frames, &log, &artifact)
	}
	if err := build("token", "expr 6 + 36; cp $SRC_PKG $DEPLOY_PKG"); err != nil ||
		!bytes.Equal(artifact.Bytes(), content) || !strings.HasSuffix(log.String(), "\n42\n") {
		t.Errorf("got %d bytes, %v, and the log:\n%s", artifact.Len(), err, &log)
	}
	if err := build("token", "exit 3"); err == nil || errors.Is(err, errLost) || !strings.Contains(err.Error(), "code 3") {
		t.Errorf("a failed build gave %v", err)
	}
	log.Reset()
	if build("another", "echo ran") == nil || log.Len() > 0 {
		t.Error("a build ran without the pod's credential")
	}
}

func TestAnAnswerThatIsCutAnywhereIsALostPod(t *testing.T) {
	answer := httptest.NewRecorder()
	fmt.Fprint(logWriter{answer}, "a line\n")
	// An artifact may hold what looks like the last frame.
	fmt.Fprintln(artifactWriter{answer}, `{"done":true}`)
	if err := sendFrame(answer, frame{Done: true}, nil); err != nil {
		t.Fatal(err)
	}
	whole := answer.Body.String()
	if err := relay(strings.NewReader(whole), io.Discard, io.Discard); err != nil {
		t.Errorf("the whole answer gave %v", err)
	}
	for length := range len(whole) {
		if err := relay(strings.NewReader(whole[:length]), io.Discard, io.Discard); !errors.Is(err, errLost) {
			t.Errorf("%q gave %v", whole[:length], err)
		}
	}
}
