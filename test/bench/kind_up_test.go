package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"

	"fission.local/fission/internal/testutil/kindtest"
	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// BenchmarkUpOnKind times "fission up" to a function's first answer, in turn with the creation
// of a bare kind cluster, and measures the memory of the three control pods once they are idle.
func BenchmarkUpOnKind(b *testing.B) {
	kindtest.Engine(b)
	builtProgram()
	var controlMiB []float64
	compare(b, "ms", func() float64 {
		var p *platform
		took := milliseconds(func() {
			p = newPlatform(b, local.Kind)
			p.run(b, "fn", "create", "hello", "--code", saved(node.file, fmt.Sprintf(node.hello, "hello")))
			expect(b, p.RouterURL+"/fission-function/hello", "hello")
		})
		time.Sleep(30 * time.Second) // The pods become idle, and their figures are sampled anew.
		controlMiB = append(controlMiB, workingSet(b, p.pods(api.RoleControl)[0].Node,
			"io.kubernetes.pod.namespace=fission")/(1<<20))
		p.run(b, "down", "--delete", "--yes")
		return took
	}, func() float64 {
		return float64(timeBareCluster(b, filepath.Join(b.TempDir(), "kubeconfig")).Milliseconds())
	})
	report(b, "control-MiB", controlMiB)
}

func printed(b *testing.B, program string, args ...string) []byte {
	b.Helper()
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, &stderr)
	}
	return stdout
}

// timeBareCluster times what "kind create cluster" does, until the node is ready.
func timeBareCluster(b *testing.B, kubeconfig string) time.Duration {
	provider, name := cluster.NewProvider(cluster.ProviderWithDocker()), "fission-bench-"+strconv.Itoa(os.Getpid())
	began := time.Now()
	err := provider.Create(name, cluster.CreateWithKubeconfigPath(kubeconfig),
		cluster.CreateWithNodeImage(os.Getenv("FISSION_NODE_IMAGE")), cluster.CreateWithWaitForReady(5*time.Minute))
	took := time.Since(began)
	if err == nil {
		err = provider.Delete(name, kubeconfig)
	}
	if err != nil {
		b.Fatal(err)
	}
	return took
}

// workingSet adds up that of a node's containers with a label.
func workingSet(b *testing.B, node, label string) (bytes float64) {
	var report struct {
		Stats []struct {
			// An init container that has ended has none.
			Memory struct {
				WorkingSetBytes struct {
					Value float64 `json:",string"`
				}
			}
		}
	}
	text := printed(b, "docker", "exec", node, "crictl", "stats", "--output=json", "--label="+label)
	if err := json.Unmarshal(text, &report); err != nil || len(report.Stats) == 0 {
		b.Fatalf("no such containers: %v\n%s", err, text)
	}
	for _, container := range report.Stats {
		bytes += container.Memory.WorkingSetBytes.Value
	}
	return bytes
}
