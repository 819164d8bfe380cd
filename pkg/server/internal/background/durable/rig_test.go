package durable

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// task is the tests' record.
type task struct {
	ID, Key, Owner string
	State          State
	At             time.Time
	Bytes          int64
	Runs, Entries  int
}

func (t task) Summary() Summary {
	group := Group{Owner: Owner{Name: t.Owner}}
	return Summary{ID: t.ID, Key: t.Key, Group: group, State: t.State, At: t.At, Bytes: t.Bytes, Entries: t.Entries}
}

// payload depends on the id, so that one which is mixed up or cut short shows.
func (t task) payload() []byte {
	sum := sha256.Sum256([]byte(t.ID))
	return bytes.Repeat(sum[:31], int(t.Bytes)/31+1)[:t.Bytes]
}

func (t task) in(state State) task {
	t.State, t.At = state, time.Now()
	return t
}

func configWith(bytes, ownerBytes int64) Config {
	return Config{Bytes: bytes, OwnerBytes: ownerBytes, Keep: time.Hour, Workers: func(Group) int { return 4 }}
}

// rig is a queue that can be closed and opened again.
type rig struct {
	*Queue[task]
	t    testing.TB
	stop func()
}

func newRig(t testing.TB, place Place, config Config) *rig {
	r := &rig{Queue: New[task](place, config), t: t, stop: func() {}}
	t.Cleanup(r.close)
	return r
}

func tempFile(t testing.TB) Place { return File(filepath.Join(t.TempDir(), "queue.db")) }

func (r *rig) close() {
	r.stop()
	if err := r.Close(); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) reopen() {
	r.close()
	r.Queue = New[task](r.place, r.config)
}

func (r *rig) run(work func(ctx context.Context, job *Job[task])) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.Run(ctx, 0, work) })
	r.stop = func() {
		cancel()
		running.Wait()
	}
}

func succeed(_ context.Context, job *Job[task]) { _ = job.Finish(job.Record.in(Succeeded), nil) }

func add(q *Queue[task], t task) (Receipt[task], error) {
	receipt, err := q.Add(t, t.payload(), nil)
	if err == nil {
		err = receipt.Wait()
	}
	return receipt, err
}

func (r *rig) add(t task) Receipt[task] {
	r.t.Helper()
	receipt, err := add(r.Queue, t)
	if err != nil {
		r.t.Fatal(err)
	}
	return receipt
}

func (r *rig) refusal(t task) FullError {
	r.t.Helper()
	_, err := add(r.Queue, t)
	full, refused := errors.AsType[*FullError](err)
	if !refused {
		r.t.Fatalf("adding %s gave %v, want a refusal", t.ID, err)
	}
	return *full
}

// all reads every item, and checks that each is whole and that the counts agree with them.
func (r *rig) all() (items []Item[task]) {
	r.t.Helper()
	want, bytesUsed := map[Group]Counts{}, int64(0)
	for item, err := range r.Read(Filter{}) {
		if err != nil {
			r.t.Fatal(err)
		}
		summary := item.Record.Summary()
		if !bytes.Equal(item.Payload, item.Record.payload()) {
			r.t.Errorf("the payload of %s has changed, and has %d bytes", summary.ID, len(item.Payload))
		}
		counts := want[summary.Group]
		counts[summary.State]++
		want[summary.Group] = counts
		bytesUsed += summary.Bytes
		items = append(items, item)
	}
	got, err := r.Counts(func(Group) bool { return true })
	if err != nil || !maps.Equal(got, want) || r.total.bytes != bytesUsed || bytesUsed > r.config.Bytes {
		r.t.Errorf("counted %v and %d bytes (%v), but there are %v and %d", got, r.total.bytes, err, want, bytesUsed)
	}
	return items
}

func (r *rig) ids() (ids []string) {
	r.t.Helper()
	for _, item := range r.all() {
		ids = append(ids, item.Record.ID)
	}
	return ids
}

// drain waits until nothing waits or runs, and then stops the workers.
func (r *rig) drain() {
	r.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); ; time.Sleep(5 * time.Millisecond) {
		groups, err := r.Counts(func(Group) bool { return true })
		left := 0
		for _, counts := range groups {
			left += counts.Unfinished() - counts[Paused]
		}
		if err != nil || time.Now().After(deadline) {
			r.t.Fatalf("%d items are left: %v", left, err)
		}
		if left == 0 {
			r.stop()
			return
		}
	}
}
