package agent

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func modesIn(t *testing.T, dir string) map[string]fs.FileMode {
	modes := map[string]fs.FileMode{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(filepath.Join(dir, path))
		if err == nil {
			modes[path] = info.Mode()
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return modes
}

func TestATreeThatWasBegunAheadIsSealedAsAnyOther(t *testing.T) {
	cache := newCodeCache(t.TempDir(), nil, limits.Limits{})
	t.Cleanup(func() { _ = removeAll(cache.dir) })
	load := &workload.Load{Function: &api.Function{}, Code: zipped(files{
		"index.js": "", "lib/a.js": "", "lib/node_modules/near/index.js": "", "node_modules/file": "",
		"node_modules/.cache/built/a": "", "node_modules/.bin/tool": "", "node_modules/far/node_modules/farther/a.js": "",
	})}
	options := treeOptions{seal: seal{runtime: api.Node, byModes: true}}

	ahead, err := cache.acquireAhead(t.Context(), load, options)
	if err != nil {
		t.Fatal(err)
	}
	early := modesIn(t, ahead.dir)
	for path, want := range map[string]fs.FileMode{
		"lib": 0o755, "lib/node_modules/near": 0o555, "node_modules": 0o755, "node_modules/.cache": 0o755,
		"node_modules/far/node_modules/farther": 0o555,
	} {
		if early[path].Perm() != want {
			t.Errorf("ahead, %s has the mode %v, want %v", path, early[path].Perm(), want)
		}
	}

	if _, err := cache.complete(t.Context(), ahead, load); err != nil {
		t.Fatal(err)
	}
	got := modesIn(t, ahead.dir)
	plain, err := cache.acquire(t.Context(), load, options, false)
	if err != nil {
		t.Fatal(err)
	}
	if want := modesIn(t, plain.dir); !maps.Equal(got, want) {
		t.Errorf("the modes are %v, want %v", got, want)
	}
}
