package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"fission.local/fission/internal/kube"
)

// kubernetes is an administrator's client of the cluster.
func (c *cluster) kubernetes(tb testing.TB) *kube.Client {
	tb.Helper()
	client, err := kube.Load(c.kubeconfig, "")
	if err != nil {
		tb.Fatal(err)
	}
	return client
}

// controlPlane names the container of a kind cluster's first node.
func (c *cluster) controlPlane(tb testing.TB) string {
	return strings.TrimPrefix(c.kubernetes(tb).Context, "kind-") + "-control-plane"
}

// kubectl runs the kubectl of that node, and returns all that it printed.
func (c *cluster) kubectl(tb testing.TB, stdin string, args ...string) (string, error) {
	tb.Helper()
	cmd := exec.Command("docker", append([]string{"exec", "--interactive", c.controlPlane(tb), "kubectl"}, args...)...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("kubectl %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return string(output), err
}

func (c *cluster) mustKubectl(tb testing.TB, stdin string, args ...string) string {
	tb.Helper()
	output, err := c.kubectl(tb, stdin, args...)
	if err != nil {
		tb.Fatal(err)
	}
	return output
}

// docker returns the words that a command printed, sorted.
func docker(tb testing.TB, args ...string) []string {
	tb.Helper()
	output, err := exec.Command("docker", args...).CombinedOutput()
	if err != nil {
		tb.Fatalf("docker %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return slices.Sorted(strings.FieldsSeq(string(output)))
}

// mustRefuse runs a command that must fail, and say each of the phrases.
func (c *cluster) mustRefuse(tb testing.TB, command string, phrases ...string) {
	tb.Helper()
	_, err := c.try(strings.Fields(command)...)
	if err == nil {
		tb.Fatalf("fission %s succeeded", command)
	}
	_, said, _ := strings.Cut(err.Error(), "\n")
	for _, phrase := range phrases {
		if !strings.Contains(said, phrase) {
			tb.Errorf("this does not say %q: %v", phrase, err)
		}
	}
}

// answersOver checks the answer to one GET, over a connection of its own, which any router may get.
func answersOver(transport *http.Transport, url string, wantStatus int, wantBody string) error {
	transport.DisableKeepAlives = true
	response, err := (&http.Client{Transport: transport, Timeout: patience}).Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != wantStatus || !strings.Contains(string(body), wantBody)) {
		return fmt.Errorf("GET %s: %s %q, want %d %q", url, response.Status, body, wantStatus, wantBody)
	}
	return err
}

// workers names the containers of a kind cluster's other nodes.
func (c *cluster) workers(tb testing.TB) []string {
	return docker(tb, "ps", "--all", "--format={{.Names}}", "--filter=label=io.x-k8s.kind.role=worker",
		"--filter=label=io.x-k8s.kind.cluster="+strings.TrimPrefix(c.kubernetes(tb).Context, "kind-"))
}
