package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"fission.local/fission/internal/testutil/prereq"
)

var installUV = sync.OnceValues(func() (string, error) {
	dir := filepath.Join(scratch, "uv")
	if output, err := exec.Command("python3", "-m", "pip", "install", "--target", dir, "uv").CombinedOutput(); err != nil {
		return "", fmt.Errorf("installing uv: %w\n%s", err, output)
	}
	return filepath.Join(dir, "bin", "uv"), nil
})

// uv runs uv in a folder, for the Python that embedded functions run on. It also fetches the other tools.
func uv(t *testing.T, dir string, args ...string) {
	t.Helper()
	prereq.Programs(t, "python3")
	program, err := installUV()
	must(t, err)
	runTool(t, dir, "env", append([]string{"UV_PYTHON=python3", "UV_PYTHON_DOWNLOADS=never", program}, args...)...)
}

func pythonSample(t *testing.T, name string) string {
	return string(contentOf(t, filepath.Join("testdata", "python", name)))
}

// embeddedWithPython skips the test on a machine without Python.
func embeddedWithPython(t *testing.T) *cluster {
	t.Helper()
	prereq.Programs(t, "python3")
	return embedded.shared(t)
}
