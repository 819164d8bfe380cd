package agent

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"fission.local/fission/internal/limits"
	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/workload"
)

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
			trees[i], _ = cache.acquire(t.Context(), api.Archive{URL: "http://example.com/a"}, false, "v1")
		})
	}
	users.Wait()
	for _, shared := range trees[1:] {
		cache.release(shared)
	}
	for n := range 2 * maxUnusedTrees {
		passing, err := cache.acquire(t.Context(), file("a", strconv.Itoa(n)), false, "")
		if err != nil {
			t.Fatal(err)
		}
		cache.release(passing)
	}
	if content, err := os.ReadFile(filepath.Join(trees[0].path, "a")); string(content) != "content" || opened.Load() != 1 {
		t.Errorf("after %d openings, the tree in use holds %q, %v", opened.Load(), content, err)
	}
	if kept, _ := os.ReadDir(cache.dir); len(kept) != maxUnusedTrees+1 {
		t.Errorf("%d trees are on disk", len(kept))
	}
}

func TestAFileNameCannotLeaveItsFolder(t *testing.T) {
	code := api.LiteralArchive([]byte("code"))
	code.Filename = "../beside"
	if _, err := newCodeCache(t.TempDir(), nil, limits.Default()).acquire(t.Context(), code, false, ""); err == nil {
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
