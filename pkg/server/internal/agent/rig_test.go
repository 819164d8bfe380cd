package agent

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/internal/confine"
	"fission.local/fission/internal/runtimes"
	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

const (
	testUID  = "the-uid"
	patience = 2 * time.Minute
)

// rig is an agent with one spare, and the log of its functions.
type rig struct {
	*Agent
	environment *api.Environment

	mu    sync.Mutex
	lines []api.LogLine
}

func newRig(t testing.TB, builtin api.Builtin, adjust ...func(*Config, *api.Environment)) *rig {
	t.Helper()
	prereq.Programs(t, runtimes.Get(builtin).Interpreter.Name)
	r := &rig{environment: &api.Environment{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: string(builtin)}}}
	dir, confinement := confinedFolder(t)
	config := Config{
		Dir: dir, Confinement: confinement,
		OpenArchive: func(context.Context, api.Archive) (string, error) { return "", errors.New("pip is not at hand") },
		Logs: func(lines []api.LogLine) {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.lines = append(r.lines, lines...)
		},
	}
	for _, change := range adjust {
		change(&config, r.environment)
	}
	host, err := NewHost(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(host.Close)
	r.Agent = host.NewAgent(r.environment, builtin)
	r.KeepSpares(1)
	return r
}

// confinedFolder is not in /tmp, where tests leave files for functions.
func confinedFolder(t testing.TB) (string, *confine.Policy) {
	dir, err := os.MkdirTemp("/var/tmp", "agent")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = removeAll(dir) })
	policy, err := confine.New(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	return dir, policy
}

type files = map[string]string

func file(name, content string) api.Archive {
	return api.Archive{Literal: []byte(content), Filename: name}
}

func zipped(content files) api.Archive {
	var buffer bytes.Buffer
	archive := zip.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(content)) {
		entry, _ := archive.Create(name)
		_, _ = io.WriteString(entry, content[name])
	}
	_ = archive.Close()
	return api.LiteralArchive(buffer.Bytes())
}

func testdata(t testing.TB, name string) api.Archive {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return file(name, string(content))
}

type option = func(*workload.Load)

func entrypoint(name string) option {
	return func(load *workload.Load) { load.Function.Spec.Package.FunctionName = name }
}

func variable(name, value string) option {
	return func(load *workload.Load) {
		load.Function.Spec.Env = append(load.Function.Spec.Env, api.EnvVar{Name: name, Value: value})
	}
}

func (r *rig) newLoad(code api.Archive, options ...option) *workload.Load {
	load := &workload.Load{
		Function:    &api.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hello", UID: testUID}},
		Environment: r.environment, Code: code, RequestsPerInstance: 64,
	}
	for _, apply := range options {
		apply(load)
	}
	return load
}

func (r *rig) tryLoad(t testing.TB, code api.Archive, options ...option) (*loaded, error) {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	instance, err := r.Load(ctx, "id", r.newLoad(code, options...))
	if err != nil {
		return nil, err
	}
	t.Cleanup(instance.Stop)
	return &loaded{instance, &http.Client{Timeout: patience, Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return dial(instance) },
	}}}, nil
}

func dial(instance *Instance) (net.Conn, error) {
	if filepath.IsAbs(instance.Address) {
		return net.Dial("unix", instance.Address)
	}
	return net.Dial("tcp", instance.Address)
}

func (r *rig) mustLoad(t testing.TB, code api.Archive, options ...option) *loaded {
	t.Helper()
	function, err := r.tryLoad(t, code, options...)
	if err != nil {
		t.Fatal(err)
	}
	return function
}

func (r *rig) logged() []api.LogLine {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.lines)
}

func (r *rig) awaitLog(t testing.TB, text string) {
	t.Helper()
	eventually(t, "a log line with "+text, func() bool {
		return slices.ContainsFunc(r.logged(), func(line api.LogLine) bool { return strings.Contains(line.Text, text) })
	})
}

func (r *rig) awaitSpare(t testing.TB) {
	t.Helper()
	eventually(t, "a warm spare", func() bool {
		ready, err := r.Ready()
		if err != nil {
			t.Fatal(err)
		}
		return ready
	})
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type loaded struct {
	*Instance
	client *http.Client
}

type answer struct {
	*http.Response
	text, cause string
}

// open sends a request such as "GET /a", with headers as pairs of name and value.
func (l *loaded) open(line string, body io.Reader, headers ...string) (*http.Response, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequest(method, "http://function"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("X-Fission-Function-Uid", testUID)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	return l.client.Transport.RoundTrip(request)
}

func (l *loaded) call(t testing.TB, line string, body io.Reader, headers ...string) answer {
	t.Helper()
	response, err := l.open(line, body, headers...)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	cause, err := url.QueryUnescape(response.Header.Get(api.ErrorHeader))
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return answer{response, string(text), cause}
}

func (a answer) want(t testing.TB, status int, text string) answer {
	t.Helper()
	if a.StatusCode != status || a.text != text {
		t.Errorf("%s: got %d %.200q, want %d %.200q\n%s", a.Request.URL, a.StatusCode, a.text, status, text, a.cause)
	}
	return a
}

func (a answer) wantHeader(t testing.TB, name string, values ...string) {
	t.Helper()
	if got := a.Header.Values(name); !slices.Equal(got, values) {
		t.Errorf("%s: %s is %q, want %q", a.Request.URL, name, got, values)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// loadCase is code that answers "ok", or else fails to load with all of the texts in its error.
type loadCase struct {
	name       string
	code       api.Archive
	entrypoint string
	failure    []string
}

func (r *rig) runLoadCases(t *testing.T, cases []loadCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			function, err := r.tryLoad(t, c.code, entrypoint(c.entrypoint))
			switch {
			case c.failure == nil && err == nil:
				function.call(t, "GET /", nil).want(t, 200, "ok")
			case c.failure == nil || err == nil:
				t.Fatalf("the load's error is %v, want one with %q", err, c.failure)
			default:
				t.Log(err)
				wantText(t, err.Error(), c.failure...)
				if strings.Contains(err.Error(), r.host.scratch) {
					t.Errorf("the error shows the agent's folders:\n%v", err)
				}
			}
		})
	}
}
