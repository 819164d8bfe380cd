package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

func (c *cluster) applyExample(tb testing.TB, name string) {
	c.run(tb, "spec", "apply", "--wait", "--specdir", filepath.Join("../../examples", name, "specs"))
}

// wantExchange sends a request such as "GET /a", and wants a status, and a phrase in the body or the Location.
func (c *cluster) wantExchange(tb testing.TB, line, contentType, body string, status int, phrase string) []byte {
	tb.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, _ := http.NewRequestWithContext(tb.Context(), method, c.routerURL+path, strings.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		tb.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	if response.StatusCode != status || !strings.Contains(response.Header.Get("Location")+string(answer), phrase) {
		tb.Fatalf("%s: got %s %s, want %d with %q", line, response.Status, answer, status, phrase)
	}
	return answer
}

func TestExampleQuotesAPI(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.needs(t, "node", "npm")
		c.applyExample(t, "quotes-api")
		c.wantExchange(t, "GET /products", "", "", 200, `{"name":"tea","price":"€4.50"}`)
		c.wantExchange(t, "POST /quotes", "application/json", `{"tea": 2, "mug": 1}`, 200, `"total":"€25.20"`)
		c.wantExchange(t, "POST /quotes", "application/json", `{"cake": 1}`, 400, "cannot order 1 of cake")
	})
}

func TestExampleWordCount(t *testing.T) {
	t.Parallel()
	onEachBackend(t, func(t *testing.T, c *cluster) {
		c.applyExample(t, "word-count")
		got := c.wantExchange(t, "POST /words?top=2", "text/plain", "To be, or not to be", 200, "")
		if string(got) != "be 2\nto 2\n" {
			t.Errorf("got %q", got)
		}
	})
}

// The example runs on interpreters that lack Flask, so it also shows Flask being installed for an environment.
func TestExampleSignedLinks(t *testing.T) {
	t.Parallel()
	signedLinks := func(t *testing.T, c *cluster, wheels string) {
		c.run(t, "secret", "create", "signing", "--from-literal", "key=sesame")
		project := t.TempDir()
		must(t, os.CopyFS(project, os.DirFS("../../examples/signed-links")))
		specs := filepath.Join(project, "specs")
		file := filepath.Join(specs, "package.yaml")
		text, err := os.ReadFile(file)
		must(t, err)
		const noIndex = "  builder: {container: {name: builder, env: " +
			"[{name: PIP_NO_INDEX, value: '1'}, {name: PIP_FIND_LINKS, value: /wheels}]}}\n"
		must(t, os.WriteFile(file, []byte(strings.Replace(string(text), "  runtime:", noIndex+"  runtime:", 1)), 0o644))
		c.mustRefuse(t, "spec apply --wait --specdir "+specs, "No matching distribution found for flask")
		c.mustRefuse(t, "fn test sign", "No matching distribution found for flask", "--builder-env")

		c.offerWheels(t, "signed-links", wheels)
		// A function that has failed to start is tried again only after a pause.
		eventually(t, func() error {
			if _, err := c.try("fn", "test", "sign", "--method", "POST"); err == nil || !strings.Contains(err.Error(), "400") {
				return fmt.Errorf("the function does not answer yet: %w", err)
			}
			return nil
		})
		const form = "application/x-www-form-urlencoded"
		var signed struct{ Link string }
		_ = json.Unmarshal(c.wantExchange(t, "POST /links", form, "url=https://example.com/a", 201, "/links/"), &signed)
		// The second function has an instance of its own, and must not need pip again.
		_ = os.RemoveAll(wheels)
		c.wantExchange(t, "GET "+signed.Link, "", "", 302, "https://example.com/a")
		c.wantExchange(t, "GET "+signed.Link+"x", "", "", 404, "forged")
	}
	t.Run("Embedded", func(t *testing.T) {
		wheels, bare := flaskWheels(t), t.TempDir()
		if output, err := exec.Command("python3", "-m", "venv", bare).CombinedOutput(); err != nil {
			prereq.Missing(t, "python3 cannot make a virtual environment: "+string(output))
		}
		c := embedded.unstarted(t)
		c.extraVariables = []string{"PATH=" + filepath.Join(bare, "bin") + ":" + os.Getenv("PATH")}
		must(t, c.up())
		signedLinks(t, c, wheels)
	})
	t.Run("Kind", func(t *testing.T) {
		if !longOr(true, false) {
			t.Skip("FISSION_TEST_FULL runs this long case; builds_pip.txtar also covers pip in a pod")
		}
		signedLinks(t, kind.shared(t), flaskWheels(t))
	})
}

func flaskWheels(tb testing.TB) (dir string) {
	dir = tb.TempDir()
	if output, err := exec.Command("python3", "testdata/flask_wheels.py", dir).CombinedOutput(); err != nil {
		prereq.Missing(tb, "python3 has no Flask to make wheels of: "+string(output))
	}
	return dir
}

// offerWheels lets an environment's builder find a folder of wheels. A pod gets them as a ConfigMap.
func (c *cluster) offerWheels(tb testing.TB, environment, dir string) {
	if c.driver == local.Embedded {
		c.run(tb, "env", "update", environment, "--builder-env", "PIP_FIND_LINKS="+dir)
		return
	}
	create := []string{"configmap", "create", "wheels"}
	wheels, _ := filepath.Glob(filepath.Join(dir, "*.whl"))
	for _, wheel := range wheels {
		create = append(create, "--from-file", wheel)
	}
	c.run(tb, create...)
	_, err := api.Of[*api.Environment](c.client(tb)).Modify(tb.Context(), c.namespace, environment,
		func(e *api.Environment) error {
			source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: "wheels"}}
			e.Spec.Builder.PodSpec = &corev1.PodSpec{
				Volumes: []corev1.Volume{{Name: "wheels", VolumeSource: corev1.VolumeSource{ConfigMap: source}}},
			}
			e.Spec.Builder.Container.VolumeMounts = []corev1.VolumeMount{{Name: "wheels", MountPath: "/wheels"}}
			return nil
		})
	if err != nil {
		tb.Fatal(err)
	}
}
