package agent

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

var commonCode = map[api.Builtin]string{api.Node: "common.js", api.Python: "common.py"}

// inEachLanguage gives a test the same function in Node and in Python.
func inEachLanguage(
	t *testing.T, test func(t *testing.T, r *rig, code api.Archive), adjust ...func(*Config, *api.Environment),
) {
	for builtin, name := range commonCode {
		t.Run(string(builtin), func(t *testing.T) {
			if builtin == api.Python {
				needFlask(t)
			}
			test(t, newRig(t, builtin, adjust...), testdata(t, name))
		})
	}
}

func TestFunctionsSeeOnlyTheirOwnSettings(t *testing.T) {
	t.Setenv("SERVER_ONLY", "leaked")
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		r.awaitSpare(t)
		meta := metav1.ObjectMeta{Namespace: "default", Name: "db"}
		a := r.mustLoad(t, code, variable("MODE", "a"), func(load *workload.Load) {
			load.Secrets = []*corev1.Secret{{ObjectMeta: meta, Data: map[string][]byte{"key": []byte("hidden")}}}
			load.ConfigMaps = []*corev1.ConfigMap{{ObjectMeta: meta, Data: map[string]string{"key": "plain"}}}
		})
		b, c := r.mustLoad(t, code, variable("MODE", "b")), r.mustLoad(t, code)
		a.call(t, "GET /mode", nil).want(t, 200, "a")
		b.call(t, "GET /mode", nil).want(t, 200, "b")
		c.call(t, "GET /mode", nil).want(t, 200, "shared")
		c.call(t, "GET /variable?name=EXTRA", nil).want(t, 200, "given")
		c.call(t, "GET /variable?name=SERVER_ONLY", nil).want(t, 200, "unset")
		a.call(t, "GET /read?dir=FISSION_SECRETS_DIR&file=/default/db/key", nil).want(t, 200, "hidden")
		a.call(t, "GET /read?dir=FISSION_CONFIGS_DIR&file=/default/db/key", nil).want(t, 200, "plain")
		b.call(t, "GET /read?dir=FISSION_SECRETS_DIR&file=/default/db/key", nil).want(t, 500, "Internal server error")

		secrets := a.call(t, "GET /variable?name=FISSION_SECRETS_DIR", nil).text
		a.Stop()
		if _, err := os.Stat(secrets); !os.IsNotExist(err) {
			t.Errorf("%s outlived its instance: %v", secrets, err)
		}
	}, func(config *Config, environment *api.Environment) {
		config.Variables = map[string]string{"EXTRA": "given"}
		environment.Spec.Runtime.Container = &corev1.Container{Env: []corev1.EnvVar{{Name: "MODE", Value: "shared"}}}
	})
}

func TestVariablesThatAnInterpreterReadsAtItsStartTakeEffect(t *testing.T) {
	for builtin, c := range map[api.Builtin]struct{ file, code, name, value, want string }{
		api.Node:   {"a.js", "module.exports = () => process.title", "NODE_OPTIONS", "--title=custom", "custom"},
		api.Python: {"a.py", "def main(): return str(__debug__)", "PYTHONOPTIMIZE", "1", "False"},
	} {
		r := newRig(t, builtin)
		r.awaitSpare(t)
		r.mustLoad(t, file(c.file, c.code), variable(c.name, c.value)).call(t, "GET /", nil).want(t, 200, c.want)
	}
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	random := make([]byte, 20<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	bodies := map[string][]byte{
		"application/json": []byte(`["` + strings.Repeat("é", 5<<19) + `"]`), "application/octet-stream": random,
	}
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code)
		for mediaType, body := range bodies {
			for _, reader := range []io.Reader{bytes.NewReader(body), chunked(body)} {
				function.call(t, "POST /digest", reader, "Content-Type", mediaType).want(t, 200,
					fmt.Sprintf("%x", sha256.Sum256(body)))
			}
		}
	})
}

// chunked hides a body's length.
func chunked(body []byte) io.Reader { return io.MultiReader(bytes.NewReader(body)) }

func TestBodiesPastTheLimitAreRefused(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function, large := r.mustLoad(t, code), make([]byte, 4<<20)
		for _, reader := range []io.Reader{bytes.NewReader(large), chunked(large), chunked(large[:1001])} {
			function.call(t, "POST /digest", reader, "Content-Type", "text/plain").
				want(t, 413, "The request's body is larger than the limit of 1000 bytes (--max-body-size)")
		}
		function.call(t, "POST /digest", chunked(large[:1000]), "Content-Type", "text/plain").want(t, 200,
			fmt.Sprintf("%x", sha256.Sum256(large[:1000])))
	}, func(config *Config, _ *api.Environment) { config.Limits.BodyBytes = 1000 })
}

func TestStreamsFlowAsTheyAreWritten(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code)
		for _, fail := range []string{"", "1"} {
			signal := filepath.Join(t.TempDir(), "go-on")
			response, err := function.open("GET /events?file="+signal+"&fail="+fail, nil)
			if err != nil {
				t.Fatal(err)
			}
			events := bufio.NewReader(response.Body)
			if first, err := events.ReadString('\n'); first != "first\n" {
				t.Fatalf("got %q, %v", first, err)
			}
			_ = os.WriteFile(signal, nil, 0o600)
			rest, err := io.ReadAll(events)
			response.Body.Close()
			if whole := string(rest) == "second\n" && err == nil; fail == "" && !whole || fail != "" && err == nil {
				t.Errorf("with fail=%q, the rest is %q, %v", fail, rest, err)
			}
		}
		r.awaitLog(t, "in mid-stream")
	})
}

func TestAThrowIsLoggedAndCarriedToTheRouter(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code)
		cause := function.call(t, "GET /throw?size=1", nil, "X-Fission-Request-Id", "r-17").want(t, 500,
			"Internal server error").cause
		wantText(t, cause, "é a+b is wrong", code.Filename)
		if strings.Contains(cause, r.host.scratch) || strings.Contains(cause, "flask") {
			t.Errorf("the stack shows the runtime's frames:\n%s", cause)
		}
		r.awaitLog(t, "r-17")
		r.awaitLog(t, "a+b is wrong")
		if size := len(function.call(t, "GET /throw?size=50000", nil).Header.Get(api.ErrorHeader)); size == 0 ||
			size > 8<<10 {
			t.Errorf("a long error's header has %d bytes", size)
		}
	})
}

func TestRequestsPastTheInstancesShareWait(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		function := r.mustLoad(t, code, func(load *workload.Load) { load.RequestsPerInstance = 2 })
		var callers sync.WaitGroup
		for range 12 {
			callers.Go(func() {
				if response, err := function.open("GET /overlap", nil); err != nil || response.StatusCode != http.StatusOK {
					t.Errorf("got %v, %v", response, err)
				} else {
					response.Body.Close()
				}
			})
		}
		callers.Wait()
		function.call(t, "GET /overlap", nil).want(t, 200, "2")
	})
}

func TestRequestsForAnotherFunctionDoNotRun(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		r.awaitSpare(t)
		function := r.mustLoad(t, code, variable("MODE", "alive"))
		for _, uid := range []string{"another", ""} {
			function.call(t, "POST /exit", strings.NewReader("body"), "X-Fission-Function-Uid", uid).
				want(t, 421, "This instance holds another function").wantHeader(t, "X-Fission-Misdirected", "1")
		}
		function.call(t, "GET /mode", nil).want(t, 200, "alive")
	}, func(config *Config, _ *api.Environment) {
		config.Listen = func() (net.Listener, error) { return net.Listen("tcp", "127.0.0.1:0") }
	})
}

func TestOneConnectionServesRequestsOfEveryShape(t *testing.T) {
	inEachLanguage(t, func(t *testing.T, r *rig, code api.Archive) {
		connection, err := dial(r.mustLoad(t, code, variable("MODE", "a")).Instance)
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close()
		replies := bufio.NewReader(connection)
		for _, c := range []struct{ method, path, rest, want string }{
			{"HEAD", "/mode", "\r\n", ""},
			{"POST", "/mode", "Content-Type: image/png\r\nContent-Length: 6\r\n\r\nunread", "a"},
			{"PUT", "/mode", "Transfer-Encoding: chunked\r\n\r\n1;x=y\r\na\r\n0\r\nTrailer: b\r\n\r\n", "a"},
			{"GET", "/throw?size=1", "\r\n", "Internal server error"},
			{"DELETE", "/mode", "Cookie: " + strings.Repeat("c", 100<<10) + "\r\n\r\n", "a"},
		} {
			fmt.Fprintf(connection,
				"%s %s HTTP/1.1\r\nHost: a\r\nX-Fission-Function-Uid: %s\r\n%s", c.method, c.path, testUID, c.rest)
			response, err := http.ReadResponse(replies, &http.Request{Method: c.method})
			if err != nil {
				t.Fatalf("%s: %v", c.method, err)
			}
			if body, err := io.ReadAll(response.Body); string(body) != c.want || err != nil || response.Close {
				t.Errorf("%s: got %q, %v, and the header %v", c.method, body, err, response.Header)
			}
		}
	})
}

// FuzzPythonsHTTP checks that whatever bytes a connection brings, it ends, and the instance lives.
func FuzzPythonsHTTP(f *testing.F) {
	const head = "POST / HTTP/1.1\r\nX-Fission-Function-Uid: " + testUID + "\r\n"
	for _, seed := range []string{"\r\n", "GET", head, head + "Content-Length: -1\r\n\r\n", head +
		"Content-Length: 9\r\n\r\na", head + "Transfer-Encoding: chunked\r\n\r\nzz"} {
		f.Add([]byte(seed))
	}
	r := newRig(f, api.Python)
	function := r.mustLoad(f, file("a.py", "def main(): return 'ok'"))
	f.Fuzz(func(t *testing.T, request []byte) {
		connection, err := dial(function.Instance)
		if err != nil {
			t.Fatal(err)
		}
		defer connection.Close()
		_, _ = connection.Write(request)
		_ = connection.(*net.UnixConn).CloseWrite()
		_, _ = io.Copy(io.Discard, connection)
		function.call(t, "GET /", nil).want(t, 200, "ok")
		if lines := r.logged(); len(lines) > 0 {
			t.Errorf("the runtime complained: %v", lines)
		}
	})
}
