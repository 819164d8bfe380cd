package cli

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"fission.local/fission/pkg/server/api"
)

// isolate gives a test an empty home and no kubeconfig, and returns the home.
func isolate(t *testing.T) string {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "FISSION_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("FISSION_HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	return home
}

// controller answers every call with an empty list, and notes the namespace that was asked for.
func controller(t *testing.T) (namespace *string) {
	namespace = new(string)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v2/info" {
			fmt.Fprintf(w, `{"protocol": %d}`, api.Protocol)
			return
		}
		if r.Header.Get(api.TokenHeader) == "token" {
			*namespace = r.URL.Query().Get("namespace")
		}
		_, _ = w.Write([]byte("[]"))
	}))
	t.Cleanup(server.Close)
	t.Setenv("FISSION_URL", strings.TrimPrefix(server.URL, "http://"))
	t.Setenv("FISSION_TOKEN", "token")
	return namespace
}

func run(t *testing.T, line string) (code int, stdout, stderr string) {
	var out, err strings.Builder
	code = Run(t.Context(), strings.Fields(line), Streams{In: strings.NewReader(""), Out: &out, Err: &err})
	return code, out.String(), err.String()
}

func TestMistakesAreNamedAndHaveTheirExitCode(t *testing.T) {
	isolate(t)
	controller(t)
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"functoon list", 2, `Did you mean "function"?`},
		{"revisions hello", 2, "For a function, run: fission function revisions"},
		{"fn craete x --code y", 2, `Did you mean "create"?`},
		{"fn create x --cod y", 2, `Did you mean "--code"?`},
		{"fn test", 2, "For example: fission fn test hello"},
		{"fn test a --name b", 2, `unexpected argument "a"`},
		{"fn test a@x", 2, `as in "a@3"`},
		{"fn test a -H nocolon", 2, "--header"},
		{"fn list extra", 2, `unexpected argument "extra"`},
		{"fn list -o jsno", 2, `Did you mean "json"?`},
		{"fn create x", 2, "--code, --deploy, --src or --oci"},
		{"fn create x --code a --deploy b", 2, "either --code or --deploy"},
		{"fn create x --code a --method POST", 2, "needs --url or --prefix"},
		{"fn create x --code a --env-var swordfish", 2, "--env-var takes KEY=VALUE, or KEY- to remove one\n"},
		{"fn create x --code a --st 5", 2, "at least 120"},
		{"fn create x --code a --targetcpu 50", 2, "needs --executortype newdeploy"},
		{"fn create x --code a --executortype newdeploy --minscale 3 --maxscale 2", 2, "cannot be 2"},
		{"fn runc x", 2, `"image"`},
		{"fn logs x -f -r", 2, "follow reverse"},
		{"env create x", 2, "--runtime"},
		{"env create x --image y --externalnetwork", 2, "Istio"},
		{"route create --function a --function b --url /x", 2, "needs one --weight"},
		{"route create --function a --function b --weight 1,2 --url /x", 2, "total 3"},
		{"route create --function a --url /x --ingressrule host", 2, "host=path"},
		{"route delete x --function y", 2, "either a name or --function"},
		{"fn update x --no-wait", 2, "nothing to update"},
		{"fn create x --code a --url /{id", 1, `Error: --url: Invalid value: "/{id"`},
		{"fn create x --code a --url /x --method fetch", 1, "Error: --method: "},
		{"route create --function a --prefix /{id}", 1, "Error: --prefix: "},
		{"fn runc x --image y --method POST", 2, "needs --url or --prefix"},
		{"dump", 2, "by position or with --file"},
		{"restore a --file b", 2, `unexpected argument "a"`},
		{"spec apply --specdir a;b", 1, "fission spec init --specdir 'a;b'"},
		{"up --port 70000", 2, "--port"},
		{"up --driver docker", 2, "auto, kind, embedded"},
		{"up --max-body-size 64m", 2, "64Mi"},
		{"up --max-builds 0", 2, "from 1 up"},
		{"up --kube-context production", 1, "only a local cluster"},
	} {
		code, stdout, stderr := run(t, c.line)
		if code != c.code || stdout != "" || !strings.HasPrefix(stderr, "Error: ") || !strings.Contains(stderr, c.says) {
			t.Errorf("fission %s: exit %d, stdout %q, stderr %q; want exit %d and %q",
				c.line, code, stdout, stderr, c.code, c.says)
		}
	}
}

func TestAnUpdateMustNameAChange(t *testing.T) {
	isolate(t)
	controller(t)
	checked := 0
	visit(newTree(), func(cmd *cobra.Command) {
		if strings.HasPrefix(cmd.Name(), "update") {
			checked++
			line := strings.TrimPrefix(cmd.CommandPath(), "fission ") + " --name x -n y"
			if code, stdout, stderr := run(t, line); code != 2 || stdout != "" || !strings.Contains(stderr, " to change") {
				t.Errorf("fission %s: exit %d, stdout %q, stderr %q", line, code, stdout, stderr)
			}
		}
	})
	if checked == 0 {
		t.Error("no update command was found")
	}
}

func TestAResultThatCannotBeWrittenIsAFailure(t *testing.T) {
	isolate(t)
	controller(t)
	reader, closed := io.Pipe()
	reader.Close()
	var stderr strings.Builder
	if code := Run(t.Context(), []string{"fn", "list"}, Streams{Out: closed, Err: &stderr}); code != 1 {
		t.Errorf("exit %d: %s", code, &stderr)
	}
}

func TestSettingsComeFromFlagsThenVariablesThenTheFile(t *testing.T) {
	home, asked := isolate(t), controller(t)
	want := func(line, namespace string) {
		t.Helper()
		if code, _, stderr := run(t, line); code != 0 || stderr != "" || *asked != namespace {
			t.Errorf("fission %s: exit %d in namespace %q, want %q\n%s", line, code, *asked, namespace, stderr)
		}
	}
	want("fn list", "default")
	wide, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune("\ufeffnamespace: wide\r\n")))
	for namespace, text := range map[string]string{
		"plain": "namespace: plain\n", "marked": "\ufeffNamespace: marked\r\nport: 1\r\n", "wide": string(wide),
	} {
		if err := os.WriteFile(filepath.Join(home, "config.yaml"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		want("fn list", namespace)
	}
	t.Setenv("FISSION_DEFAULT_NAMESPACE", "variable")
	want("fn list", "variable")
	want("fn list --fns older", "older")
	want("-n flag fn list", "flag")
	want("fn list -A", "")
}

func TestAStaleFissionURLDoesNotRedirectCommands(t *testing.T) {
	isolate(t)
	controller(t)
	t.Setenv("FISSION_TOKEN", "")
	if code, _, stderr := run(t, "fn list"); code != 1 || !strings.Contains(stderr, "fission up") {
		t.Errorf("exit %d: %s", code, stderr)
	}
}
