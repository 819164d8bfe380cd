package history

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/storage/statefile"
)

func open(t *testing.T, folder statefile.Folder) *Log {
	t.Helper()
	l, err := Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func all(l *Log) []api.HistoryEntry { return l.newest(0, func(string) bool { return true }) }

func entry(user, namespace string, changes ...string) api.HistoryEntry {
	return api.HistoryEntry{Namespace: namespace, Author: api.Author{User: user}, Changes: changes}
}

func TestEveryAcknowledgedEntryIsThereAfterACrash(t *testing.T) {
	folder := statefile.Local(t.TempDir())
	for round := range 4 {
		l := open(t, folder)
		var adding sync.WaitGroup
		for i := range mostRecent - 10 {
			adding.Go(func() {
				if err := l.Add(entry("ann", "shop", fmt.Sprint(round, i))); err != nil {
					t.Error(err)
				}
			})
		}
		adding.Wait()
		if got := all(open(t, folder)); len(got) != (round+1)*(mostRecent-10) || !reflect.DeepEqual(got, all(l)) {
			t.Fatalf("round %d has %d entries", round, len(got))
		}
	}
}

func TestACrashInAMergeRepeatsNothing(t *testing.T) {
	folder := statefile.Local(t.TempDir())
	l := open(t, folder)
	if err := l.Add(entry("ann", "shop", "one")); err != nil {
		t.Fatal(err)
	}
	if err := l.earlier.Write(all(l)); err != nil {
		t.Fatal(err)
	}
	if got := all(open(t, folder)); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestRestoredEntriesTakeTheirPlaceOnce(t *testing.T) {
	folder := statefile.Local(t.TempDir())
	l, old := open(t, folder), entry("bob", "shop", "old")
	old.ID, old.Time = "elsewhere", time.Now().Add(-time.Hour)
	for _, err := range []error{
		l.Add(entry("ann", "shop", "new")), l.restore([]api.HistoryEntry{old, old}), l.restore([]api.HistoryEntry{old}),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if got := all(open(t, folder)); len(got) != 2 || got[0].User != "bob" || got[1].User != "ann" {
		t.Errorf("got %v", got)
	}
}

func TestTheHistoryAndItsEntriesAreBounded(t *testing.T) {
	folder := statefile.Local(t.TempDir())
	large := entry("ann", "shop", slices.Repeat([]string{strings.Repeat("x", 1000)}, 25)...)
	flood := append(slices.Repeat([]api.HistoryEntry{entry("ann", "shop", "x")}, mostEntries+100), large)
	if err := open(t, folder).Add(flood...); err != nil {
		t.Fatal(err)
	}
	got := all(open(t, folder))
	if last := got[len(got)-1]; len(got) != mostEntries || len(last.Changes) != mostChanges || last.More != 15 ||
		len(last.Changes[0]) != 200 {
		t.Errorf("got %d entries, and last %v", len(got), last)
	}
}

func TestAFloodPushesOutOnlyItsOwnOldestEntries(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		quiet := []api.HistoryEntry{entry("ann", "shop"), entry("ann", "shop"), entry("ci", "production")}
		entries := slices.Clone(quiet)
		for i := range 100 + random.IntN(200) {
			next := entry("ci", "dev")
			if random.IntN(2) == 0 {
				next = entry("mallory", fmt.Sprint("pr-", i))
			}
			next.More = i
			entries = append(entries, next)
		}
		last := entries[len(entries)-1]
		last.User, last.Namespace = "ci", "dev"
		kept := trim(append(entries, last), 30)
		if len(kept) != 30 || !reflect.DeepEqual(kept[:3], quiet) || !reflect.DeepEqual(kept[29], last) {
			t.Fatalf("seed %d: kept %v", seed, kept)
		}
	}
}
