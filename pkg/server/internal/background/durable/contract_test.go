package durable

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"fission.local/fission/internal/brokers/nats"
	"fission.local/fission/internal/brokers/nats/natstest"
)

// address names a place in a way that another process can be told.
type address struct {
	Path    string
	Cluster nats.Cluster
	Name    string
}

func (a address) place() Place {
	if a.Path != "" {
		return File(a.Path)
	}
	return Stream(a.Cluster, a.Name, 64<<20)
}

func TestContract(t *testing.T) {
	t.Run("File", func(t *testing.T) {
		contract(t, func(t *testing.T) address { return address{Path: filepath.Join(t.TempDir(), "queue.db")} })
	})
	t.Run("NATS", func(t *testing.T) {
		cluster, _ := natstest.Start(t)
		contract(t, func(*testing.T) address { return address{Cluster: cluster, Name: rand.Text()} })
	})
}

func contract(t *testing.T, newAddress func(*testing.T) address) {
	for name, test := range map[string]func(*testing.T, address){
		"refuses when full":             refusesWhenFull,
		"evicts only what is done":      evictsOnlyWhatIsDone,
		"stores a name once":            storesANameOnce,
		"keeps large values whole":      keepsLargeValuesWhole,
		"keeps a journal":               keepsAJournal,
		"leaves room for growth":        leavesRoomForGrowth,
		"changes take jobs away":        changesTakeJobsAway,
		"runs again what was cut short": runsAgainWhatWasCutShort,
		"accounts for all after kills":  accountsForAllAfterKills,
	} {
		t.Run(name, func(t *testing.T) { test(t, newAddress(t)) })
	}
}

func refusesWhenFull(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(10_000, 4000))
	var want []string
	for i, owner := range strings.Split("aaaabbbbcc", "") {
		want = append(want, fmt.Sprint(owner, i))
		r.add(task{ID: want[i], Owner: owner, Bytes: 1000, State: []State{Waiting, Retrying, Paused, Failed}[i%4]})
	}
	for range 2 {
		for next, wantRefusal := range map[task]FullError{
			{ID: "x", Owner: "a", Bytes: 1}:    {Limit: 4000},
			{ID: "x", Owner: "c", Bytes: 1}:    {Limit: 10_000, Shared: true},
			{ID: "x", Owner: "d", Bytes: 4001}: {Limit: 4000, TooLarge: true},
		} {
			if got := r.refusal(next); got != wantRefusal {
				t.Errorf("adding %+v gave %+v", next, got)
			}
		}
		if got := r.ids(); !slices.Equal(got, want) {
			t.Errorf("the items are %v", got)
		}
		r.reopen()
	}
	r.run(func(_ context.Context, job *Job[task]) {
		grown := job.Record.in(Succeeded)
		grown.Bytes = 4001
		if job.Finish(grown, make([]byte, 3001)) == nil {
			t.Errorf("%s has grown past the limit", grown.ID)
		}
		_ = job.Finish(job.Record.in(Succeeded), nil)
	})
	r.drain()
	r.add(task{ID: "x", Owner: "a", Bytes: 2000})
}

func evictsOnlyWhatIsDone(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(6000, 4000))
	for i, state := range []State{Failed, Succeeded, Cancelled, Waiting} {
		r.add(task{ID: fmt.Sprint("a", i), Owner: "a", Bytes: 1000}.in(state))
	}
	r.reopen()
	r.refusal(task{ID: "large", Owner: "a", Bytes: 2001})
	for _, step := range []struct{ id, owner, want string }{
		{"b0", "b", "a0 a1 a2 a3 b0"}, {"a4", "a", "a0 a2 a3 b0 a4"}, {"b1", "b", "a0 a2 a3 b0 a4 b1"},
		{"c0", "c", "a0 a3 b0 a4 b1 c0"},
	} {
		r.add(task{ID: step.id, Owner: step.owner, Bytes: 1000})
		r.reopen()
		if got := strings.Join(r.ids(), " "); got != step.want {
			t.Errorf("after %s the items are %s, want %s", step.id, got, step.want)
		}
	}
}

func storesANameOnce(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(1<<20, 1<<20))
	firsts := make([]string, 20)
	var adding sync.WaitGroup
	for i := range firsts {
		adding.Go(func() {
			receipt, err := add(r.Queue, task{ID: fmt.Sprint(i), Key: "key", Bytes: 10})
			if err != nil {
				t.Error(err)
			}
			firsts[i] = receipt.Record.ID
		})
	}
	adding.Wait()
	r.reopen()
	firsts = append(firsts,
		r.add(task{ID: "other", Key: "key", Bytes: 10}).Record.ID, r.add(task{ID: firsts[0], Bytes: 20}).Record.ID)
	if got := r.ids(); len(got) != 1 || !slices.Equal(slices.Compact(firsts), got) {
		t.Errorf("the items are %v, and the receipts were for %v", got, firsts)
	}
	if count, err := r.Delete(Filter{ID: firsts[0]}, func(task) bool { return true }); count != 1 || err != nil {
		t.Fatalf("%d were deleted: %v", count, err)
	}
	if r.add(task{ID: "other", Key: "key", Bytes: 10}).Repeat {
		t.Error("a deleted item has kept its key")
	}
}

func keepsLargeValuesWhole(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(64<<20, 64<<20))
	for _, size := range []int64{1<<20 - headerAllowance, 1<<20 - headerAllowance + 1, 5 << 20} {
		r.add(task{ID: fmt.Sprint(size), Bytes: size})
	}
	r.reopen()
	r.run(func(_ context.Context, job *Job[task]) { _ = job.Finish(job.Record.in(Failed), job.Payload[1:]) })
	r.drain()
	r.reopen()
	items := r.all()
	for _, item := range items {
		if !bytes.Equal(item.Result, item.Record.payload()[1:]) {
			t.Errorf("the result of %s has %d bytes", item.Record.ID, len(item.Result))
		}
	}
	if count, err := r.Delete(Filter{}, func(task) bool { return true }); count != 3 || err != nil {
		t.Fatalf("%d were deleted: %v", count, err)
	}
	for _, item := range items {
		left, err := r.store.get(records.of(item.number), payloads.of(item.number), results.of(item.number))
		if err != nil || len(bytes.Join(left, nil)) > 0 {
			t.Errorf("part of %s is left (%v)", item.Record.ID, err)
		}
	}
}

func changesTakeJobsAway(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(1<<20, 1<<20))
	started := make(chan struct{})
	r.run(func(ctx context.Context, job *Job[task]) {
		job.Show(job.Record.in(Running))
		started <- struct{}{}
		<-ctx.Done()
		succeed(ctx, job)
	})
	for _, id := range []string{"paused", "deleted"} {
		r.add(task{ID: id, Bytes: 10})
		<-started
	}
	_, deleteErr := r.Delete(Filter{ID: "deleted"}, func(task) bool { return true })
	count, err := r.Update(Filter{Match: func(_ Group, state State) bool { return state == Running }}, func(t *task) bool {
		t.State = Paused
		return true
	})
	if count != 1 || err != nil || deleteErr != nil {
		t.Fatalf("%d were changed: %v, %v", count, err, deleteErr)
	}
	r.reopen()
	if items := r.all(); len(items) != 1 || items[0].Record.State != Paused {
		t.Errorf("the items are %+v", items)
	}
}

func runsAgainWhatWasCutShort(t *testing.T, a address) {
	r := newRig(t, a.place(), configWith(1<<20, 1<<20))
	r.add(task{ID: "long", Bytes: 10})
	started := make(chan struct{})
	r.run(func(ctx context.Context, job *Job[task]) {
		job.Show(job.Record.in(Running))
		close(started)
		<-ctx.Done()
	})
	<-started
	r.stop()
	if state := r.all()[0].Record.State; state != Waiting {
		t.Errorf("the state is %d", state)
	}
	r.reopen()
	r.run(succeed)
	r.drain()
	if state := r.all()[0].Record.State; state != Succeeded {
		t.Errorf("the state is %d", state)
	}
}
