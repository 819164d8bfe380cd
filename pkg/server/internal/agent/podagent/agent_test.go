package podagent

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/web"
)

// firstLoad is as the first release's executor sends it. Its agents must go on reading what later ones send.
const firstLoad = `{"id": "i1", "load": {
	"Key": {"Namespace": "ns", "Name": "hello"}, "Version": "v1", "RequestsPerInstance": 1,
	"Function": {"metadata": {"namespace": "ns", "name": "hello", "uid": "u1"}, "spec": {"functionTimeout": 600}},
	"Environment": {"spec": {"version": 2}}, "Code": {"literal": "Y29kZQ=="},
	"Secrets": [{"metadata": {"namespace": "ns", "name": "s"}, "data": {"k": "aHVzaA=="}}]}}`

// fixture is an agent beside a stand-in for a foreign image.
type fixture struct {
	web.Peer
	location  location
	calls     chan string
	terminate context.CancelFunc
	ended     chan struct{}
}

func newFixture(t *testing.T, shared bool) *fixture {
	b := &fixture{calls: make(chan string, 10), ended: make(chan struct{})}
	image := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		b.calls <- r.URL.Path + " " + string(body)
		w.WriteHeader(http.StatusAccepted)
	}))
	t.Cleanup(image.Close)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	signer := NewSigner("token")
	b.Peer = web.Peer{URL: "http://" + listener.Addr().String(), Token: signer.Credential("pod")}
	b.location = location{
		uid: "pod", ip: "127.0.0.1", runtimePort: image.Listener.Addr().(*net.TCPAddr).Port,
		code: t.TempDir(), secrets: t.TempDir(), configs: t.TempDir(),
	}
	var ctx context.Context
	ctx, b.terminate = context.WithCancel(t.Context())
	go func() {
		defer close(b.ended)
		if err := run(ctx, listener, Settings{PublicKey: signer.PublicKey(), Shared: shared}, b.location); err != nil {
			t.Error(err)
		}
	}()
	return b
}

func newRequest(t *testing.T) (request LoadRequest) {
	decoder := json.NewDecoder(strings.NewReader(firstLoad))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&request) != nil {
		t.Fatal("the protocol has changed")
	}
	return request
}

func (b *fixture) seal(t *testing.T, request LoadRequest) LoadRequest {
	var state State
	if err := b.Call(t.Context(), http.MethodDelete, InstancesPath+"/none", nil, &state); err != nil {
		t.Fatal(err)
	}
	sealed, err := request.Seal(state.LoadKey)
	if err != nil {
		t.Fatal(err)
	}
	return sealed
}

func (b *fixture) load(t *testing.T, change func(*LoadRequest)) (state State, _ error) {
	request := newRequest(t)
	if change != nil {
		change(&request)
	}
	err := b.Call(t.Context(), http.MethodPost, InstancesPath, b.seal(t, request), &state)
	return state, err
}

func (b *fixture) mustLoad(t *testing.T, change func(*LoadRequest)) State {
	t.Helper()
	state, err := b.load(t, change)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func (b *fixture) stop(t *testing.T, id string) {
	if err := b.Call(t.Context(), http.MethodDelete, InstancesPath+"/"+id, nil, nil); err != nil {
		t.Fatal(err)
	}
}

func wantFile(t *testing.T, want string, path ...string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(path...)); string(got) != want {
		t.Errorf("%v holds %q (%v), want %q", path, got, err, want)
	}
}

func TestOnlyThePodsOwnCredentialOpensIt(t *testing.T) {
	b := newFixture(t, false)
	b.mustLoad(t, nil)
	for _, token := range []string{
		"", "token", NewSigner("token").Credential("other pod"), NewSigner("other token").Credential("pod"),
	} {
		for _, call := range []string{
			"GET " + StatePath, "GET " + OutputPath, "POST " + InstancesPath, "DELETE " + InstancesPath + "/i1",
			"POST " + LeavePath,
		} {
			method, path, _ := strings.Cut(call, " ")
			_, err := web.Peer{URL: b.URL, Token: token}.Open(t.Context(), method, path, nil)
			if !apierrors.IsUnauthorized(err) {
				t.Errorf("%s with %q: %v", call, token, err)
			}
		}
	}
}

func TestAForeignImageIsLoadedOnce(t *testing.T) {
	b := newFixture(t, false)
	state := b.mustLoad(t, nil)
	want := fmt.Sprintf(`/v2/specialize {"filepath":"%s/deployarchive","functionName":"","url":"",`+
		`"FunctionMetadata":{"name":"hello","namespace":"ns","uid":"u1"},"envVersion":2}`, b.location.code)
	if call := <-b.calls; call != want || len(state.Instances) != 1 || state.Instances[0].Port != b.location.runtimePort {
		t.Errorf("the call was %s, and the state is %+v", call, state)
	}
	wantFile(t, "code", b.location.code, "deployarchive")
	wantFile(t, "hush", b.location.secrets, "ns/s/k")

	b.stop(t, "i1")
	if _, err := b.load(t, func(r *LoadRequest) { r.Load.Function.UID = "u2" }); !apierrors.IsConflict(err) {
		t.Errorf("a second function: %v", err)
	}
}

func TestASharedPodKeepsToOneNamespace(t *testing.T) {
	b := newFixture(t, true)
	b.mustLoad(t, nil)
	b.mustLoad(t, func(r *LoadRequest) { r.ID, r.Load.Function.UID = "i2", "u2" })
	wantFile(t, "code", b.location.code, "u2")
	for name, change := range map[string]func(*LoadRequest){
		"other code for a function": func(r *LoadRequest) { r.Load.Version = "v2" },
		"another namespace":         func(r *LoadRequest) { r.Load.Key.Namespace, r.Load.Function.UID = "other", "u3" },
	} {
		if _, err := b.load(t, change); !apierrors.IsConflict(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestATerminatedPodStaysUntilItsInstanceIsStopped(t *testing.T) {
	b := newFixture(t, true)
	b.mustLoad(t, nil)
	hook := make(chan error, 1)
	go func() { hook <- web.Peer{URL: b.URL}.Call(t.Context(), http.MethodGet, DrainedPath, nil, nil) }()
	b.terminate()
	select {
	case <-hook:
		t.Fatal("the other container was let go")
	case <-time.After(300 * time.Millisecond):
	}
	if _, err := b.load(t, func(r *LoadRequest) { r.Load.Function.UID = "u2" }); !apierrors.IsConflict(err) {
		t.Errorf("a load while leaving: %v", err)
	}
	b.stop(t, "i1")
	if err := <-hook; err != nil {
		t.Error(err)
	}
	<-b.ended
}

func TestTheFunctionsGraceBoundsDraining(t *testing.T) {
	b := newFixture(t, false)
	b.mustLoad(t, func(r *LoadRequest) { r.Load.Function.Spec.FunctionTimeout = 1 })
	b.terminate()
	<-b.ended
}

func TestDownloadsOutlastARestartAndAreChecked(t *testing.T) {
	var calls atomic.Int32
	controller := httptest.NewServer(web.Handler(func(w http.ResponseWriter, r *http.Request) error {
		switch call := calls.Add(1); {
		case r.URL.Path == "/gone":
			return web.Errorf(http.StatusFailedDependency, "no such archive")
		case call == 1:
			return web.Errorf(http.StatusServiceUnavailable, "starting")
		case call == 2:
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, "a longer answer that is cut short")
		default:
			fmt.Fprint(w, "large code")
		}
		return nil
	}))
	defer controller.Close()
	sum := sha256.Sum256([]byte("large code"))
	from := func(path, id string) func(*LoadRequest) {
		return func(r *LoadRequest) {
			r.Load.Code = api.StoredArchive(id)
			r.Links = map[string]string{r.Load.Code.URL: controller.URL + path}
		}
	}
	b := newFixture(t, false)
	b.mustLoad(t, from("/", hex.EncodeToString(sum[:])))
	wantFile(t, "large code", b.location.code, "deployarchive")
	if left, _ := os.ReadDir(b.location.code); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
	for path, cause := range map[string]string{"/": "SHA-256", "/gone": "no such archive"} {
		if _, err := newFixture(t, false).load(t, from(path, strings.Repeat("0", 64))); err == nil ||
			!strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestOutputKeepsTheLatestLinesAndTellsOfTheRest(t *testing.T) {
	var kept output
	for i := range 100 {
		kept.add([]api.LogLine{{Text: fmt.Sprintf("%0*d", outputBytes/10-lineBytes, i)}})
	}
	all, total := kept.after(0)
	latest, _ := kept.after(99)
	if len(all) != 11 || !strings.Contains(all[0].Text, "dropped 90 lines") ||
		total != 100 || len(latest) != 1 || !strings.HasSuffix(latest[0].Text, "099") {
		t.Errorf("%d of %d lines are kept, and %d follow the 99th", len(all), total, len(latest))
	}
}

func TestALoadTravelsEncryptedForOneAgent(t *testing.T) {
	b, other := newFixture(t, false), newFixture(t, false)
	sealed := b.seal(t, newRequest(t))
	if sent, _ := json.Marshal(sealed); sealed.Load != nil || strings.Contains(string(sent), "aHVzaA") {
		t.Errorf("this is sent: %s", sent)
	}
	if other.Call(t.Context(), http.MethodPost, InstancesPath, sealed, nil) == nil {
		t.Error("another agent could read the load")
	}
	if b.Call(t.Context(), http.MethodPost, InstancesPath, newRequest(t), nil) == nil {
		t.Error("the agent took a load that was not sealed")
	}
	var state State
	err := b.Call(t.Context(), http.MethodPost, InstancesPath, sealed, &state)
	if err != nil || len(state.Instances) != 1 {
		t.Errorf("the pod holds %v: %v", state.Instances, err)
	}
}
