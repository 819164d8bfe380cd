package bench

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/kind/pkg/cluster"

	"fission.local/fission/internal/kindtest"
)

// BenchmarkUpOnKind times "fission up" to a function's first answer, in turn with the creation
// of a bare kind cluster, and weighs the three control pods once they are idle.
func BenchmarkUpOnKind(b *testing.B) {
	kindtest.Engine(b)
	folder := b.TempDir()
	program, code := filepath.Join(folder, "fission"), filepath.Join(folder, "hello.js")
	printed(b, "env", "CGO_ENABLED=0", "go", "build", "-ldflags=-s -w", "-o", program, "../../cmd/fission")
	if err := os.WriteFile(code, []byte("module.exports = async () => ({status: 200, body: 'hello'});\n"), 0o644); err != nil {
		b.Fatal(err)
	}
	b.Setenv("FISSION_HOME", filepath.Join(folder, "home"))
	b.Cleanup(func() { printed(b, program, "down", "--delete", "--yes") })

	var bare, ours time.Duration
	var bytes float64
	for b.Loop() {
		bare += timeBareCluster(b, filepath.Join(folder, "kubeconfig"))

		began := time.Now()
		var status struct{ Context string }
		if err := json.Unmarshal(printed(b, program, "up", "--driver", "kind", "--port", "0", "-o", "json"), &status); err != nil {
			b.Fatal(err)
		}
		printed(b, program, "fn", "create", "hello", "--code", code)
		if answer := string(printed(b, program, "fn", "test", "hello")); !strings.HasPrefix(answer, "hello") {
			b.Fatalf("the function answered %q", answer)
		}
		ours += time.Since(began)

		time.Sleep(30 * time.Second) // The pods become idle, and their figures are sampled anew.
		bytes += controlWorkingSet(b, strings.TrimPrefix(status.Context, "kind-")+"-control-plane")
		printed(b, program, "down", "--delete", "--yes")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(bare.Seconds()/float64(b.N), "bare-s")
	b.ReportMetric(ours.Seconds()/float64(b.N), "first-answer-s")
	b.ReportMetric(ours.Seconds()/bare.Seconds(), "ratio")
	b.ReportMetric(bytes/float64(b.N)/(1<<20), "control-MiB")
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

// timeBareCluster times what "kind create cluster" does, which does not wait for a ready node.
func timeBareCluster(b *testing.B, kubeconfig string) time.Duration {
	provider, name := cluster.NewProvider(cluster.ProviderWithDocker()), "fission-bench-"+strconv.Itoa(os.Getpid())
	began := time.Now()
	err := provider.Create(name, cluster.CreateWithKubeconfigPath(kubeconfig), cluster.CreateWithNodeImage(os.Getenv("FISSION_NODE_IMAGE")))
	took := time.Since(began)
	if err == nil {
		err = provider.Delete(name, kubeconfig)
	}
	if err != nil {
		b.Fatal(err)
	}
	return took
}

func controlWorkingSet(b *testing.B, node string) (bytes float64) {
	var report struct {
		Stats []struct {
			Memory struct{ WorkingSetBytes struct{ Value json.Number } }
		}
	}
	text := printed(b, "docker", "exec", node, "crictl", "stats", "--output=json", "--label=io.kubernetes.pod.namespace=fission")
	if err := json.Unmarshal(text, &report); err != nil || len(report.Stats) != 3 {
		b.Fatalf("want three containers: %v\n%s", err, text)
	}
	for _, container := range report.Stats {
		size, err := container.Memory.WorkingSetBytes.Value.Float64()
		if err != nil {
			b.Fatal(err)
		}
		bytes += size
	}
	return bytes
}
