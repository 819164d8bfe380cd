package agent

import (
	"os"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func TestEachFunctionHasItsOwnTemporaryFolder(t *testing.T) {
	for builtin, code := range map[api.Builtin]api.Archive{
		api.Node:   file("index.js", "module.exports = () => ({ status: 200, body: require('os').tmpdir() })"),
		api.Python: file("main.py", "import tempfile\ndef main(): return tempfile.gettempdir()"),
	} {
		t.Run(string(builtin), func(t *testing.T) {
			r := newRig(t, builtin)
			folderOf := func(name string, options ...option) string {
				r.awaitSpare(t)
				options = append(options, func(load *workload.Load) { load.Function.Name = name })
				function := r.mustLoad(t, code, options...)
				defer function.Stop()
				return function.call(t, "GET /", nil).text
			}
			first, own := folderOf("a"), t.TempDir()
			if again, other := folderOf("a"), folderOf("b"); again != first || other == first {
				t.Errorf("one function has %s and %s, and another %s", first, again, other)
			}
			if got := folderOf("a", variable("TMPDIR", own)); got != own {
				t.Errorf("a function that names %s has %s", own, got)
			}
			r.host.Close()
			if _, err := os.Stat(first); !os.IsNotExist(err) {
				t.Errorf("after the host's end, its folder gives %v", err)
			}
		})
	}
}
