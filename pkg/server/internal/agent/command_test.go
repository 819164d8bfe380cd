package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"fission.local/fission/internal/runtimes/apphost"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func TestMain(m *testing.M) {
	// The agent starts its own executable in front of a command.
	if slices.Contains(os.Args, apphost.Role) {
		panic(apphost.Main())
	}
	goleak.VerifyTestMain(m)
}

const countingServer = `
// Before it listens, since it may be stopped from then on.
process.on('SIGTERM', () => setTimeout(() => { console.log('saved'); process.exit() }, 100));
let count = 0;
const server = require('http').createServer((request, response) => {
	count++;
	if (request.url === '/drop') return request.socket.destroy();
	if (request.url === '/close') response.setHeader('Connection', 'close'), server.close(), setInterval(() => {}, 1000);
	const folder = require('path').basename(process.cwd());
	response.end(request.url === '/count' ? String(count) : request.url + ' in ' + folder);
}).listen(process.env.PORT);`

func command(line string) option {
	return func(load *workload.Load) { load.Function.Spec.Command = line }
}

func directory(name string) option {
	return func(load *workload.Load) { load.Directory = name }
}

func loadServer(t *testing.T) (*rig, *loaded) {
	r := newRig(t, api.Node)
	code := zipped(files{"apps/web/server.js": countingServer})
	return r, r.mustLoad(t, code, directory("apps/web"), command("node server.js; true"))
}

func TestACommandGetsOnlyItsOwnRequestsAndEachOnce(t *testing.T) {
	_, function := loadServer(t)
	// Only a connection's first request is checked, and this refusal closes its connection.
	function.call(t, "POST /", strings.NewReader("body"), "X-Fission-Function-Uid", "another").
		wantHeader(t, "X-Fission-Misdirected", "1")
	function.call(t, "GET /count", nil).want(t, 200, "1")
	function.client.CloseIdleConnections() // This client would itself try again on a connection that it has used.
	if _, err := function.open("GET /drop", nil); err == nil {
		t.Error("a request that the server dropped was answered")
	}
	function.call(t, "GET /count", nil).want(t, 200, "3")
	for _, target := range []string{"/a%2Fb/../c?x=1;y=%zz", "//a"} {
		function.call(t, "GET "+target, nil).want(t, 200, target+" in web").wantHeader(t, "Content-Type")
	}
}

func TestACommandsServerGetsTimeToShutDown(t *testing.T) {
	r, function := loadServer(t)
	function.Stop()
	r.awaitLog(t, "saved")
}

func TestACommandWhoseServerHasGoneEnds(t *testing.T) {
	_, function := loadServer(t)
	function.call(t, "GET /close", nil)
	if _, err := function.open("POST /", nil); err == nil {
		t.Error("a request without a server was answered")
	}
	wantText(t, function.Cause(), "has stopped listening on $PORT")
}

func TestACommandThatNeverListensIsExplained(t *testing.T) {
	r := newRig(t, api.Node)
	ctx, cancel := context.WithCancelCause(t.Context())
	failed := make(chan error)
	go func() {
		_, err := r.Load(ctx, "id", r.newLoad(file("a.js", "1"), command("echo waiting; sleep 1000")))
		failed <- err
	}()
	r.awaitLog(t, "waiting")
	cancel(errors.New("time is up"))
	wantText(t, fmt.Sprint(<-failed), "had not begun to listen on $PORT (time is up)", "waiting")
}

func TestADirectoryMustBeInTheArchive(t *testing.T) {
	r := newRig(t, api.Node)
	for _, name := range []string{"missing", "..", "a/index.js"} {
		_, err := r.tryLoad(t, zipped(files{"a/index.js": ""}), directory(name))
		wantText(t, fmt.Sprint(err), "is not a folder in its archive")
	}
}
