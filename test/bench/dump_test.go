package bench

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fission.local/fission/pkg/local"
	"fission.local/fission/pkg/server/api"
)

// BenchmarkDumpAndRestore dumps functions, each with a package, a revision and a route, from an
// embedded cluster, and restores them into a new cluster until they serve. With a timeout, restore also
// waits until each function has been loaded once.
func BenchmarkDumpAndRestore(b *testing.B) {
	for _, target := range []struct {
		driver    local.Driver
		functions int
		timeout   string
	}{
		{local.Embedded, 1000, "0"}, {local.Embedded, 1000, "10m"}, {local.Embedded, 10_000, "0"}, {local.Kind, 1000, "0"},
	} {
		b.Run(fmt.Sprint(target.driver, "-", target.functions, "-timeout-", target.timeout), func(b *testing.B) {
			from := newPlatform(b, local.Embedded)
			from.run(b, "env", "create", "node", "--runtime", "node")
			from.hellos(b, node, target.functions)
			moveAndMeasure(b, from, target.driver, "--timeout", target.timeout)
		})
	}
}

// BenchmarkDumpAndRestoreArchive shows whether the commands' memory follows an archive's size.
func BenchmarkDumpAndRestoreArchive(b *testing.B) {
	for _, mebibytes := range []int64{5, 50, 500} {
		b.Run(fmt.Sprint(mebibytes, "MiB"), func(b *testing.B) {
			from := newPlatform(b, local.Embedded)
			stored := must(from.client.UploadArchive(b.Context(),
				io.LimitReader(rand.NewChaCha8([32]byte{}), mebibytes<<20), ""))
			must(api.Of[*api.Package](from.client).Create(b.Context(), &api.Package{
				ObjectMeta: metav1.ObjectMeta{Name: "heavy"},
				Spec:       api.PackageSpec{Environment: api.Reference{Name: "node"}, Deployment: api.StoredArchive(stored.ID)},
			}))
			moveAndMeasure(b, from, local.Embedded)
		})
	}
}

func moveAndMeasure(b *testing.B, from *platform, driver local.Driver, restoreFlags ...string) {
	file, samples := filepath.Join(b.TempDir(), "dump.tgz"), map[string][]float64{}
	sample := func(p *platform, verb string, flags ...string) {
		command := exec.Command(builtProgram(), append([]string{verb, "--file", file}, flags...)...)
		command.Env = append(os.Environ(), "FISSION_HOME="+p.home.Dir)
		samples[verb+"-ms"] = append(samples[verb+"-ms"], milliseconds(func() { must(command.Output()) }))
		samples[verb+"-MiB"] = append(samples[verb+"-MiB"], peakMebibytes(command.ProcessState))
	}
	for b.Loop() {
		to := newPlatform(b, driver)
		sample(from, "dump")
		sample(to, "restore", restoreFlags...)
		to.run(b, "down", "--delete", "--yes")
	}
	for unit, values := range samples {
		report(b, unit, values)
	}
}

// peakMebibytes is never less than this process had when it started the other, so run such a benchmark alone.
func peakMebibytes(process *os.ProcessState) float64 {
	peak := float64(process.SysUsage().(*syscall.Rusage).Maxrss) / 1024
	if runtime.GOOS == "darwin" { // It counts bytes, and Linux kibibytes.
		return peak / 1024
	}
	return peak
}
