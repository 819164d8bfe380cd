package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"fission.local/fission/internal/testutil/prereq"
)

// haCluster is a cluster with workers, on which SeaweedFS runs beside the control plane, and NATS on each worker.
type haCluster struct {
	*cluster
	nodes     []string
	addresses map[string]string // Of all the nodes.
}

func startStorageServers(t *testing.T, c *cluster) haCluster {
	h := haCluster{c, c.workers(t), map[string]string{}}
	for _, node := range append(c.workers(t), c.controlPlane(t)) {
		h.addresses[node] = docker(t, "inspect", "--format={{.NetworkSettings.Networks.kind.IPAddress}}", node)[0]
	}
	weed, _ := exec.LookPath("weed")
	docker(t, "cp", "--follow-link", weed, c.controlPlane(t)+":/usr/local/bin/weed")
	docker(t, "exec", "--detach", "--env=AWS_ACCESS_KEY_ID=tester", "--env=AWS_SECRET_ACCESS_KEY=secret",
		c.controlPlane(t), "sh", "-c",
		`mkdir -p /var/weed && exec weed server -s3 -dir=/var/weed -ip="$0" -master.telemetry=false `+
			`-master.peers=none -master.volumeSizeLimitMB=64 -volume.max=20 -volume.minFreeSpace=0 >/var/weed.log 2>&1`,
		h.addresses[c.controlPlane(t)])

	server := filepath.Join(t.TempDir(), "nats-server")
	compile := exec.Command("go", "build", "-ldflags=-s -w", "-o", server, "github.com/nats-io/nats-server/v2")
	compile.Env = append(compile.Environ(), "CGO_ENABLED=0")
	if output, err := compile.CombinedOutput(); err != nil {
		prereq.Missing(t, fmt.Sprintf("NATS cannot be built: %v\n%s", err, output))
	}
	for _, node := range h.nodes {
		docker(t, "cp", server, node+":/usr/local/bin/")
		h.startNATS(t, node)
	}
	return h
}

// markPrefix makes the test's S3 prefix an installation's.
func (h haCluster) markPrefix(t *testing.T, installation string) {
	client, err := minio.New(h.addresses[h.controlPlane(t)]+":8333",
		&minio.Options{Creds: credentials.NewStaticV4("tester", "secret", ""), Region: "us-east-1"})
	must(t, err)
	marker := fmt.Sprintf(`{"installation": %q}`, installation)
	eventually(t, func() error {
		_, err := client.PutObject(t.Context(), "fission", "test/owner-v1.json", strings.NewReader(marker),
			int64(len(marker)), minio.PutObjectOptions{})
		return err
	})
}

func (h haCluster) natsURLs(port int) string {
	var urls []string
	for _, node := range h.nodes {
		urls = append(urls, fmt.Sprintf("nats://%s:%d", h.addresses[node], port))
	}
	return strings.Join(urls, ",")
}

func (h haCluster) startNATS(t *testing.T, node string) {
	docker(t, "exec", "--detach", node, "nats-server", "--jetstream", "--store_dir=/var/nats", "--name="+node,
		"--addr="+h.addresses[node], "--http_port=8222", "--auth=secret", "--log=/var/nats.log", "--cluster_name=test",
		"--cluster=nats://"+h.addresses[node]+":6222", "--routes="+h.natsURLs(6222))
}

// cutPower takes a node off the network first. Its dying processes would otherwise close their connections politely.
func (h haCluster) cutPower(t *testing.T, node string) {
	docker(t, "exec", node, "ip", "link", "set", "eth0", "down")
	docker(t, "kill", node)
}

// bringBack returns once the node and its NATS server are healthy, and no pod is left from before.
func (h haCluster) bringBack(t *testing.T, node string) {
	docker(t, "start", node)
	h.startNATS(t, node)
	eventually(t, func() error {
		if left := h.mustKubectl(t, "", "get", "pods", "-A", "-l", "fission.io/lost", "-o", "name"); left != "" {
			return fmt.Errorf("these have not gone:\n%s", left)
		}
		return exec.Command("docker", "exec", node, "curl", "-fs", "http://"+h.addresses[node]+":8222/healthz").Run()
	})
	h.mustKubectl(t, "", "wait", "--for=condition=Ready", "nodes", "--all", "--timeout=3m")
	h.mustKubectl(t, "", "rollout", "status", "deployments", "--namespace=fission", "--timeout=3m")
}
