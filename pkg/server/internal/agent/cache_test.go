package agent

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

func loadOf(name, uid string, code api.Archive) *workload.Load {
	identity := metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(uid)}
	return &workload.Load{Function: &api.Function{ObjectMeta: identity}, Code: code}
}

func TestNoFunctionSeesAnothersWrites(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		cache := newCodeCache(t.TempDir(), nil, limits.Default())
		paths := []string{"index.js", "node_modules/a/index.js", "new", "../above"}
		generations, written := map[string]int{}, map[string]bool{}
		r.Repeat(map[string]func(*rapid.T){
			"delete": func(r *rapid.T) { generations[rapid.StringMatching("a|b").Draw(r, "name")]++ },
			"run": func(r *rapid.T) {
				name, version := rapid.StringMatching("a|b").Draw(r, "name"), rapid.StringMatching("1|2").Draw(r, "version")
				uid := fmt.Sprint(name, generations[name])
				code := zipped(files{paths[0]: "", paths[1]: "", "version": version})
				tree, err := cache.acquire(t.Context(), loadOf(name, uid, code), treeOptions{}, false)
				if err != nil {
					r.Fatal(err)
				}
				defer cache.release(tree)
				for _, path := range paths {
					text, _ := os.ReadFile(filepath.Join(tree.dir, path))
					if string(text) != uid && (len(text) > 0 || written[uid+version+path]) {
						r.Fatalf("%s reads %q in %s", uid, text, path)
					}
				}
				path := rapid.SampledFrom(paths).Draw(r, "path")
				written[uid+version+path] = true
				if err := os.WriteFile(filepath.Join(tree.dir, path), []byte(uid), 0o644); err != nil {
					r.Fatal(err)
				}
			},
		})
	})
}

func TestAFunctionUnpacksNothingTwice(t *testing.T) {
	cache := newCodeCache(t.TempDir(), nil, limits.Default())
	dependency := func(uid, version string) os.FileInfo {
		code := zipped(files{"version": version, "node_modules/a.js": "a"})
		tree, err := cache.acquire(t.Context(), loadOf("a", uid, code), treeOptions{}, false)
		if err != nil {
			t.Fatal(err)
		}
		info, _ := os.Stat(filepath.Join(tree.dir, "node_modules/a.js"))
		return info
	}
	proposed := dependency("", "1")
	if !os.SameFile(proposed, dependency("uid", "1")) || !os.SameFile(proposed, dependency("uid", "2")) {
		t.Error("the dependency was unpacked again")
	}
	if os.SameFile(proposed, dependency("", "1")) {
		t.Error("the trial of a namesake has the function's file")
	}
}

func TestALibraryIsReadOnly(t *testing.T) {
	cache := newCodeCache(t.TempDir(), nil, limits.Default())
	tree, err := cache.acquireLibrary(t.Context(), zipped(files{"node_modules/a.js": "a"}))
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{".", "node_modules", "node_modules/a.js"} {
		if info, err := os.Stat(filepath.Join(tree.dir, path)); err != nil || info.Mode()&0o222 != 0 {
			t.Errorf("%s is %v, %v", path, info, err)
		}
	}
	if err := removeAll(cache.dir); err != nil {
		t.Error(err)
	}
}

func TestAnArchiveIsUnpackedOnceAndKeptWhileInUse(t *testing.T) {
	stored := filepath.Join(t.TempDir(), "archive")
	_ = os.WriteFile(stored, zipped(files{"a": "content"}).Literal, 0o600)
	var opened atomic.Int32
	cache := newCodeCache(t.TempDir(), func(context.Context, api.Archive) (string, error) {
		opened.Add(1)
		return stored, nil
	}, limits.Default())
	var users sync.WaitGroup
	var trees [8]*tree
	for i := range trees {
		users.Go(func() {
			load := loadOf("a", "1", api.Archive{URL: "http://example.com/a"})
			trees[i], _ = cache.acquire(t.Context(), load, treeOptions{}, false)
		})
	}
	users.Wait()
	for _, shared := range trees[1:] {
		cache.release(shared)
	}
	for n := range 2 * maxUnusedTrees {
		passing, err := cache.acquire(t.Context(), loadOf("b", strconv.Itoa(n), file("a", "same")), treeOptions{}, false)
		if err != nil {
			t.Fatal(err)
		}
		cache.release(passing)
	}
	if content, err := os.ReadFile(filepath.Join(trees[0].path, "a")); string(content) != "content" || opened.Load() != 1 {
		t.Errorf("after %d openings, the tree in use holds %q, %v", opened.Load(), content, err)
	}
	if kept, _ := filepath.Glob(cache.dir + "/*/*"); len(kept) != maxUnusedTrees+1 {
		t.Errorf("%d trees are on disk", len(kept))
	}
}

func TestAFileNameCannotLeaveItsFolder(t *testing.T) {
	code := api.LiteralArchive([]byte("code"))
	code.Filename = "../beside"
	cache := newCodeCache(t.TempDir(), nil, limits.Default())
	if _, err := cache.acquire(t.Context(), loadOf("a", "1", code), treeOptions{}, false); err == nil {
		t.Error("the file was placed")
	}
}

func TestPlaceCode(t *testing.T) {
	zip, target := zipped(files{"top/a": "inner"}), filepath.Join(t.TempDir(), "deployarchive")
	for _, c := range []struct {
		code       api.Archive
		keep       bool
		path, want string
	}{
		{zip, false, "top/a", "inner"},
		{zip, true, "", string(zip.Literal)},
		{file("a.js", "single"), false, "", "single"},
	} {
		load := &workload.Load{Code: c.code, Environment: &api.Environment{Spec: api.EnvironmentSpec{KeepArchive: c.keep}}}
		if err := PlaceCode(t.Context(), nil, load, target, limits.Default()); err != nil {
			t.Fatal(err)
		}
		if content, err := os.ReadFile(filepath.Join(target, c.path)); string(content) != c.want {
			t.Errorf("got %q, %v; want %q", content, err, c.want)
		}
	}
}
