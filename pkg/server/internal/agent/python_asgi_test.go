package agent

import (
	"io"
	"os/exec"
	"sync"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

// These are the checks that the router normally makes first, so only a direct call can reach them.
func TestAnASGIAppIsGuardedLikeAFunction(t *testing.T) {
	r, libraries := newRig(t, api.Python), t.TempDir()
	install := exec.Command("python3", "-m", "pip", "install", "--no-compile", "--target", libraries, "uvicorn", "wsproto")
	if output, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	app := r.mustLoad(t, file("a.py", `
import asyncio
running, counts = [], []

async def app(scope, receive, send):
    assert scope["type"] == "http" and scope["path"] != "/early", "too early"
    running.append(1)
    counts.append(len(running))
    await asyncio.sleep(0.05)
    running.pop()
    await send({"type": "http.response.start", "status": 200})
    await send({"type": "http.response.body", "body": b"%d" % max(counts), "more_body": scope["path"] == "/late"})
    assert scope["path"] != "/late", "too late"
    await asyncio.Event().wait()  # This background work must not keep other requests waiting.
`), variable("PYTHONPATH", libraries), func(load *workload.Load) { load.RequestsPerInstance = 1 })

	var calls sync.WaitGroup
	for range 4 {
		calls.Go(func() { app.call(t, "GET /", nil).want(t, 200, "1") })
	}
	calls.Wait()
	for _, upgrade := range [][]string{nil, {
		"Connection", "Upgrade", "Upgrade", "websocket",
		"Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA==",
	}} {
		app.call(t, "GET /", nil, append(upgrade, "X-Fission-Function-Uid", "another")...).
			want(t, 421, "This instance holds another function").wantHeader(t, "X-Fission-Misdirected", "1")
	}
	wantText(t, app.call(t, "GET /early", nil).want(t, 500, "Internal server error").cause, `"a.py", line 6`, "too early")

	response, err := app.open("GET /late", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if text, err := io.ReadAll(response.Body); err == nil {
		t.Errorf("a stream that failed ended as if it were whole: %q", text)
	}
	r.awaitLog(t, "too late")
}
