package agent

import (
	"path/filepath"
	"testing"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func refusing(load *workload.Load) { load.Function.Spec.Writes = api.RefuseWrites }

func TestASpareServesReadOnlyCodeAndKeepsItsCaches(t *testing.T) {
	for builtin, c := range map[api.Builtin]struct {
		code  files
		cache string
	}{
		api.Node: {files{"node_modules/a": "", "index.js": `const fs = require('fs');
			module.exports = () => {
				fs.writeFileSync('node_modules/.cache/cached', '');
				try { fs.writeFileSync('a', '') } catch (error) { console.log(error.message); return { status: 200, body: 'no' } }
			}`}, "cached"},
		api.Python: {files{"lib.py": "", "main.py": "import lib\ndef main():\n  try: open('a', 'w')\n" +
			"  except OSError as error:\n    print(error)\n    return 'no'"}, "lib.*.pyc"},
	} {
		t.Run(string(builtin), func(t *testing.T) {
			r := newRig(t, builtin)
			for range 2 { // The second spare takes over the first one's files.
				r.awaitSpare(t)
				spare := r.Spares()[0]
				function := r.mustLoad(t, zipped(c.code), refusing)
				function.call(t, "GET /", nil).want(t, 200, "no")
				if function.Instance != spare && !r.host.needsModes(folders{readOnly: "code"}) {
					t.Error("the spare was not used")
				}
				function.Stop()
			}
			r.awaitLog(t, "--writes keep")
			cached, _ := filepath.Glob(r.host.code.dir + "/*/*/*/code/" + cachesFolder + "/*/*/" + c.cache)
			if len(cached) != 1 {
				t.Errorf("the caches hold %q", cached)
			}
		})
	}
}
