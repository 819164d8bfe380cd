package storetest

import (
	"path/filepath"
	"testing"

	"fission.local/fission/pkg/server/internal/storage/store"
	"fission.local/fission/pkg/server/internal/storage/store/boltstore"
)

// New returns an empty store and its cache, which last as long as the test. They work
// inside a testing/synctest bubble.
func New(tb testing.TB) (store.Store, *store.Cache) {
	tb.Helper()
	s, err := boltstore.Open(filepath.Join(tb.TempDir(), "state.db"))
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = s.Close() })
	cache, err := store.NewCache(tb.Context(), s)
	if err != nil {
		tb.Fatal(err)
	}
	return s, cache
}
