package durable

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"
)

func TestItemsRunWhenDueAndHurryEndsOnlyWaitsAfterFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := newRig(t, tempFile(t), configWith(1<<20, 1<<20)), time.Now()
		ran := make(chan string, 4)
		r.run(func(ctx context.Context, job *Job[task]) {
			ran <- fmt.Sprint(job.Record.ID, " ", time.Since(began))
			succeed(ctx, job)
		})
		r.add(task{ID: "year", Bytes: 1, At: began.Add(365 * 24 * time.Hour)})
		r.add(task{ID: "delayed", Bytes: 1, At: began.Add(time.Hour)})
		r.add(task{ID: "hurried", Bytes: 1, At: began.Add(2 * time.Hour), State: Retrying})
		r.add(task{ID: "other", Owner: "b", Bytes: 1, At: began.Add(3 * time.Hour), State: Retrying})
		if err := r.Hurry(func(g Group) bool { return g.Name == "" }, began.Add(time.Second)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join([]string{<-ran, <-ran, <-ran}, ", "); got != "hurried 1s, delayed 1h0m0s, other 3h0m0s" {
			t.Errorf("these ran: %s", got)
		}
		time.Sleep(2 * time.Hour)
		if got := r.ids(); !slices.Equal(got, []string{"year"}) {
			t.Errorf("after the others have expired, the items are %v", got)
		}
	})
}

func TestNamesWithTheSameHashStayApart(t *testing.T) {
	r := newRig(t, tempFile(t), configWith(1<<20, 1<<20))
	r.all()
	var pair []string
	for i, seen := 0, map[uint32]string{}; pair == nil; i++ {
		name := fmt.Sprint(i)
		if other, found := seen[r.index.hash(name)]; found {
			pair = []string{other, name}
		}
		seen[r.index.hash(name)] = name
	}
	for _, name := range pair {
		if r.add(task{ID: name, Key: name, Bytes: 1}).Repeat {
			t.Errorf("%s was taken for a repeat", name)
		}
	}
	if _, err := r.Delete(Filter{ID: pair[0]}, func(task) bool { return true }); err != nil {
		t.Fatal(err)
	}
	if got := r.ids(); !slices.Equal(got, pair[1:]) || !r.add(task{ID: "x", Key: pair[1]}).Repeat {
		t.Errorf("of %v, these are left: %v", pair, got)
	}
}

// flaky is a store whose writes can be made to fail.
type flaky struct {
	store
	broken *atomic.Bool
}

func (f flaky) apply(writes []write) error {
	if f.broken.Load() {
		return errors.New("no space left on device")
	}
	return f.store.apply(writes)
}

func TestAnItemThatCannotBeWrittenIsRefusedAndNeverRuns(t *testing.T) {
	var broken atomic.Bool
	file := tempFile(t)
	r := newRig(t, Place{open: func() (store, error) {
		opened, err := file.open()
		return flaky{opened, &broken}, err
	}}, configWith(1<<20, 1<<20))
	ran := make(chan string, 2)
	r.run(func(ctx context.Context, job *Job[task]) {
		ran <- job.Record.ID
		succeed(ctx, job)
	})
	broken.Store(true)
	if _, err := add(r.Queue, task{ID: "first", Key: "key", Bytes: 1}); !errors.Is(err, ErrNotStored) {
		t.Errorf("a full disk gave %v", err)
	}
	broken.Store(false)
	r.add(task{ID: "second", Key: "key", Bytes: 1})
	r.drain()
	if got := r.ids(); !slices.Equal(got, []string{"second"}) || <-ran != "second" || len(ran) > 0 {
		t.Errorf("the items are %v", got)
	}
}

func TestRandomChangesAgreeWithAModel(t *testing.T) {
	for seed := range uint64(5) {
		r := newRig(t, tempFile(t), configWith(1<<30, 1<<30))
		random, model := rand.New(rand.NewPCG(seed, 0)), map[string]task{}
		for range 30 {
			owner, state := fmt.Sprint(random.IntN(3)), []State{Waiting, Paused, Failed, Succeeded}[random.IntN(4)]
			filter := Filter{Match: func(g Group, s State) bool { return g.Name == owner && s == state }}
			matches := func(_ string, t task) bool { return t.Owner == owner && t.State == state }
			var err error
			switch random.IntN(5) {
			case 0:
				r.reopen()
			case 1:
				_, err = r.Delete(filter, func(task) bool { return true })
				maps.DeleteFunc(model, matches)
			case 2:
				edit := func(t *task) bool {
					t.Owner, t.State = "0", Retrying
					return true
				}
				_, err = r.Update(filter, edit)
				for id, item := range model {
					if matches(id, item) && edit(&item) {
						model[id] = item
					}
				}
			default:
				err = addRandom(r, random, model, task{Owner: owner, State: state, Bytes: 5})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		got := map[string]task{}
		for _, item := range r.all() {
			got[item.Record.ID] = item.Record
		}
		if !maps.Equal(got, model) {
			t.Errorf("seed %d: the queue has %d items, which are not the model's %d", seed, len(got), len(model))
		}
	}
}

// addRandom adds enough items, with repeats among them, that the index must grow.
func addRandom(r *rig, random *rand.Rand, model map[string]task, next task) error {
	var receipts []Receipt[task]
	for range 200 {
		next.ID, next.At = fmt.Sprint(random.IntN(5000)), time.Unix(random.Int64N(1000), 0).UTC()
		next.Key = "key " + next.ID
		receipt, err := r.Add(next, next.payload(), nil)
		if _, known := model[next.ID]; err != nil || receipt.Repeat != known {
			return fmt.Errorf("adding %s gave %+v: %w", next.ID, receipt, err)
		}
		model[next.ID], receipts = receipt.Record, append(receipts, receipt)
	}
	for _, receipt := range receipts {
		if err := receipt.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func TestAWaitingItemTakesAFewDozenBytes(t *testing.T) {
	const count = 30_000
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // The first only empties the pools.
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	r := newRig(t, tempFile(t), configWith(1<<30, 1<<30))
	r.add(task{ID: "first", Bytes: 1})
	before := heap()
	for i := range count {
		receipt, err := r.Add(task{ID: fmt.Sprint(i), Key: fmt.Sprint(i), Bytes: 100}, make([]byte, 100), nil)
		if err == nil && i%500 == 499 {
			err = receipt.Wait()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// What is in the heap counts twice, for the garbage that the collector allows beside it.
	if each := 2*(heap()-before)/count + int64(unsafe.Sizeof(entry{})); each > 100 {
		t.Errorf("each item takes %d bytes", each)
	}
}
