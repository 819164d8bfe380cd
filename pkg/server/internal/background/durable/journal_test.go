package durable

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"testing"
	"time"
)

func (r *rig) item(id string) *Item[task] {
	r.t.Helper()
	for item, err := range r.Read(Filter{ID: id}) {
		if err != nil {
			r.t.Fatal(err)
		}
		return &item
	}
	r.t.Fatalf("there is no %s", id)
	return nil
}

func (r *rig) append(item *Item[task], next task, entry []byte) error {
	next.Entries++
	return r.Append(item, next, entry, nil)
}

func (r *rig) checkJournal(id string, skip int, want [][]byte) {
	r.t.Helper()
	if got, err := r.Journal(*r.item(id), skip); err != nil || !reflect.DeepEqual(got, want) {
		r.t.Errorf("the journal has %d entries after %d (%v), and not these %d", len(got), skip, err, len(want))
	}
}

func keepsAJournal(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(1<<30, 1<<30))
	r.add(task{ID: "a", Bytes: 10})
	entries := [][]byte{[]byte("one"), bytes.Repeat([]byte("large"), 600_000), []byte("three")}
	// Each job appends once and ends, and the item comes due again by its new record.
	r.run(func(context.Context, *Job[task]) {
		item := r.item("a")
		next := item.Record.in(Waiting)
		if next.Entries == len(entries)-1 {
			next.State = Succeeded
		}
		if err := r.append(item, next, entries[next.Entries]); err != nil {
			t.Error(err)
		}
	})
	r.drain()
	if len(r.fresh) > 0 {
		t.Errorf("memory still has the records %v", r.fresh)
	}
	r.reopen()
	r.checkJournal("a", 0, entries)
	r.checkJournal("a", 2, entries[2:])

	item := r.item("a")
	if err := r.Trim(Owner{}, 0, time.Now()); err != nil {
		t.Fatal(err)
	}
	if err := r.append(item, item.Record, []byte("late")); !errors.Is(err, ErrGone) {
		t.Errorf("appending to an item that was deleted gave %v", err)
	}
	left, err := r.store.get(key{journals, item.number, 1}, key{journals, item.number, 2}, key{journals, item.number, 3})
	if err != nil || len(bytes.Join(left, nil)) > 0 {
		t.Errorf("its journal is still stored: %v", err)
	}
}

func leavesRoomForGrowth(t *testing.T, a address) {
	config := configWith(10_000, 1000)
	config.Headroom = 0.25
	r := newRig(t, a.place(), config)
	r.add(task{ID: "done", Bytes: 200}.in(Succeeded))
	r.add(task{ID: "a", Bytes: 700})
	if full := r.refusal(task{ID: "b", Bytes: 100}); full.Limit != 750 {
		t.Errorf("the refusal is %+v", full)
	}
	item := r.item("a")
	grow := func(bytes int64, state State) error {
		next := item.Record.in(state)
		next.Bytes = bytes
		return r.append(item, next, []byte("entry"))
	}
	if err := grow(1000, Waiting); err != nil || r.total.bytes != 1000 {
		t.Errorf("growing to the limit gave %v, and %d bytes in all", err, r.total.bytes)
	}
	if err := grow(1001, Waiting); !errors.As(err, new(*FullError)) || r.item("a").Record.Entries != 1 {
		t.Errorf("growing past the limit gave %v", err)
	}
	if err := grow(1001, Cancelled); err != nil {
		t.Errorf("an item that has no room cannot end: %v", err)
	}
}

type brokenStore struct{ store }

func (brokenStore) apply([]write) error { return errors.New("no space left on device") }

func TestAFailedAppendChangesNothing(t *testing.T) {
	r := newRig(t, tempFile(t), configWith(1000, 1000))
	r.add(task{ID: "a", Bytes: 10})
	item, working := r.item("a"), r.store
	r.store = brokenStore{working}
	if err := r.append(item, item.Record.in(Succeeded), []byte("lost")); !errors.Is(err, ErrNotStored) {
		t.Fatal(err)
	}
	r.store = working
	if got := r.all()[0].Record; got.State != Waiting || got.Entries != 0 {
		t.Errorf("the record is %+v", got)
	}
}

func TestCopyTakesJournals(t *testing.T) {
	path, cluster := filepath.Join(t.TempDir(), "source.db"), oneServer(t, "max_file: 100MB")
	source := newRig(t, File(path), configWith(1000, 1000))
	source.add(task{ID: "a", Bytes: 10})
	item, entries := source.item("a"), [][]byte{[]byte("one"), []byte("two")}
	for _, entry := range entries {
		if err := source.append(item, item.Record, entry); err != nil {
			t.Fatal(err)
		}
	}
	source.close()
	if err := Copy(cluster, "q", path); err != nil {
		t.Fatal(err)
	}
	newRig(t, Stream(cluster, "q", 0), source.config).checkJournal("a", 0, entries)
}
