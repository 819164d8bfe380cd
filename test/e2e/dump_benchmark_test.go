package e2e

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
)

// BenchmarkDumpAndRestore dumps functions, each with a package, a revision and a route, from an
// embedded cluster, and restores them into a new cluster until they are ready.
func BenchmarkDumpAndRestore(b *testing.B) {
	for _, target := range []struct {
		backend   *backend
		functions int
	}{{embedded, 1000}, {embedded, 10_000}, {kind, 1000}} {
		b.Run(fmt.Sprintf("%s/%d", target.backend.driver, target.functions), func(b *testing.B) {
			from := embedded.private(b)
			from.restore(b, writeFile(b, "many.json", manyOldFunctions(target.functions)))
			moveAndMeasure(b, from, target.backend)
		})
	}
}

// BenchmarkDumpAndRestoreArchive shows that the commands' memory does not follow an archive's size.
func BenchmarkDumpAndRestoreArchive(b *testing.B) {
	for _, mebibytes := range []int64{5, 50, 500} {
		b.Run(fmt.Sprintf("%dMiB", mebibytes), func(b *testing.B) {
			from := embedded.private(b)
			// It is streamed, since a child's peak memory starts from that of its parent.
			info, err := from.client(b).UploadArchive(b.Context(), io.LimitReader(rand.NewChaCha8([32]byte{}), mebibytes<<20), "")
			if err != nil {
				b.Fatal(err)
			}
			from.createAll(b, append(routedFunction("default", "heavy", api.StoredArchive(info.ID)), nodeEnvironment("default"))...)
			moveAndMeasure(b, from, embedded)
		})
	}
}

func moveAndMeasure(b *testing.B, from *cluster, target *backend) {
	file, totals := filepath.Join(b.TempDir(), "dump.tgz"), map[string]float64{}
	measure := func(name string, cmd *exec.Cmd) {
		began := time.Now()
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, output[max(len(output)-2000, 0):])
		}
		totals[name+"-s"] += time.Since(began).Seconds()
		peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024
		if runtime.GOOS == "darwin" { // It counts bytes, and Linux kibibytes.
			peak /= 1024
		}
		totals[name+"-MiB"] += peak
	}
	for b.Loop() {
		to := target.private(b)
		measure("dump", from.command("dump", "--file", file))
		measure("restore", to.command("restore", "--file", file))
	}
	b.ReportMetric(0, "ns/op")
	for unit, total := range totals {
		b.ReportMetric(total/float64(b.N), unit)
	}
}
