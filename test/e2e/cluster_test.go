package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/rand"

	"fission.local/fission/internal/testutil/prereq"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// patience is how long a test waits for something that should happen, on a very busy machine.
const patience = 3 * time.Minute

// cluster is one test's view of a cluster.
type cluster struct {
	driver        local.Driver
	program, home string
	namespace     string
	// routerURL and kubeconfig are set by up. Only kind has a kubeconfig.
	routerURL, kubeconfig string
	// extraVariables are given to the program last, so they override any other.
	extraVariables []string
}

func namespaceFor(tb testing.TB) string {
	name := strings.TrimPrefix(strings.ToLower(tb.Name()), "test")
	name = regexp.MustCompile(`embedded|kind|[^a-z0-9]`).ReplaceAllString(name, "")
	return fmt.Sprintf("t%.20s-%s", name, rand.String(4))
}

// in is the same cluster, seen from another namespace.
func (c *cluster) in(namespace string) *cluster {
	there := *c
	there.namespace = namespace
	return &there
}

// variables point the program at this cluster, and at none of the user's own.
func (c *cluster) variables() []string {
	return []string{
		"FISSION_HOME=" + c.home,
		"FISSION_DEFAULT_NAMESPACE=" + c.namespace,
		"FISSION_NODE_IMAGE=" + os.Getenv("FISSION_NODE_IMAGE"),
		"KUBECONFIG=" + filepath.Join(c.home, "no-kubeconfig"),
		"PATH=" + filepath.Dir(c.program) + string(os.PathListSeparator) + os.Getenv("PATH"),
		"FISSION_ACME_DIRECTORY=none", // So --https fails, unless a test names an authority of its own.
		"GORACE=atexit_sleep_ms=0",
	}
}

// command is the program with these arguments, not yet started.
func (c *cluster) command(args ...string) *exec.Cmd {
	cmd := exec.Command(c.program, args...)
	inherited := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "FISSION_")
	})
	cmd.Env = slices.Concat(inherited, c.variables(), c.extraVariables)
	return cmd
}

// try runs the program and returns its standard output. The error holds its standard error.
func (c *cluster) try(args ...string) (string, error) {
	var stdout, stderr strings.Builder
	cmd := c.command(args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("fission %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return stdout.String(), nil
}

// run is try for a command that must succeed.
func (c *cluster) run(tb testing.TB, args ...string) string {
	tb.Helper()
	stdout, err := c.try(args...)
	if err != nil {
		tb.Fatal(err)
	}
	return stdout
}

// up starts the cluster, or starts it again.
func (c *cluster) up(flags ...string) error {
	stdout, err := c.try(append([]string{"up", "--driver", string(c.driver), "--port", "0", "-o", "json"}, flags...)...)
	if err != nil {
		return err
	}
	var status local.Status
	err = json.Unmarshal([]byte(stdout), &status)
	c.routerURL, c.kubeconfig = status.RouterURL, status.Kubeconfig
	return err
}

// remove deletes the cluster, and fails if its server saw a race.
func (c *cluster) remove() error {
	log, _ := os.ReadFile(filepath.Join(c.home, "embedded", "server.log"))
	if _, err := c.try("down", "--delete", "--yes"); err != nil {
		return err
	}
	if at := bytes.Index(log, []byte("WARNING: DATA RACE")); at >= 0 {
		return fmt.Errorf("the server has a race:\n%.8000s", log[at:])
	}
	return nil
}

// status is what "fission status" says now, such as the server's PID.
func (c *cluster) status(tb testing.TB) local.Status {
	tb.Helper()
	status, err := local.Home{Dir: c.home}.Status(context.Background())
	if err != nil {
		tb.Fatal(err)
	}
	return status
}

// client calls the controller. Get a new one after a restart.
func (c *cluster) client(tb testing.TB) *api.Client {
	tb.Helper()
	client, err := local.Home{Dir: c.home}.Connect(context.Background())
	if err != nil {
		tb.Fatal(err)
	}
	return client
}

// functionURL is the router's own URL for a function of the test's namespace.
func (c *cluster) functionURL(name string) string {
	return c.routerURL + path.Join("/fission-function", c.namespace, name)
}

// needs names the programs, such as "node", that the test's functions run on. Pods bring their own.
func (c *cluster) needs(tb testing.TB, programs ...string) {
	tb.Helper()
	if c.driver == local.Embedded {
		prereq.Programs(tb, programs...)
	}
}

// createNodeEnvironment makes "node" with one spare instance. The default, three, costs seconds on kind.
func (c *cluster) createNodeEnvironment(tb testing.TB) {
	tb.Helper()
	c.needs(tb, "node")
	c.run(tb, "env", "create", "node", "--runtime", "node", "--poolsize", "1")
}

// empty deletes what a test made, so that its pods do not slow the next.
func (c *cluster) empty(tb testing.TB) {
	ctx, client := context.Background(), c.client(tb)
	for _, kind := range slices.Backward(api.Kinds()) {
		if kind == api.KindSecret || kind == api.KindConfigMap {
			continue
		}
		objects, err := client.Objects(kind).List(ctx, c.namespace)
		if err != nil {
			tb.Fatal(err)
		}
		for _, obj := range objects {
			err := client.Objects(kind).Delete(ctx, c.namespace, obj.GetName(), api.Force)
			if err != nil && !apierrors.IsNotFound(err) {
				tb.Error(err)
			}
		}
	}
}

// writeFile puts a file in a folder of its own, and returns its path.
func writeFile(tb testing.TB, name, content string) string {
	tb.Helper()
	file := filepath.Join(tb.TempDir(), name)
	if err := os.WriteFile(file, []byte(content), 0o644); err != nil {
		tb.Fatal(err)
	}
	return file
}

// eventually calls check until it returns nil.
func eventually(tb testing.TB, check func() error) {
	tb.Helper()
	if err := retry(check); err != nil {
		tb.Fatal(err)
	}
}

func retry(check func() error) error {
	deadline := time.Now().Add(patience)
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		time.Sleep(pause)
	}
}
