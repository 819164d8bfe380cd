package executor_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// fakeRouter keeps the router's side of the protocol for one function. Real sockets would
// stop the virtual clock.
type fakeRouter struct {
	rig  *rig
	name string
	due  chan struct{}

	// Guarded by the rig's mutex.
	deaf         bool
	withdrawn    []string
	ack          uint64
	entry        *table.Function
	demand, peak int
	inFlight     map[string]int
	spent        map[string]table.Fault
}

var functionKey = table.Key{Namespace: "default", Name: "fn"}

func (f *fakeRouter) nudge() {
	select {
	case f.due <- struct{}{}:
	default:
	}
}

func (f *fakeRouter) follow(ctx context.Context, stream *table.RouterEnd) {
	context.AfterFunc(ctx, stream.Close)
	go f.report(ctx, stream)
	for {
		update, err := stream.Receive()
		if err != nil {
			return
		}
		f.rig.mu.Lock()
		if !f.deaf {
			f.ack = update.Seq
			f.withdrawn = append(f.withdrawn, update.Withdrawn...)
			if update.Full || slices.Contains(update.RemovedFunctions, functionKey) {
				f.entry = nil
			}
			for _, entry := range update.Functions {
				if entry.Key == functionKey {
					f.entry = entry
				}
			}
		}
		f.rig.mu.Unlock()
		f.nudge()
	}
}

func (f *fakeRouter) report(ctx context.Context, stream *table.RouterEnd) {
	f.rig.mu.Lock()
	f.ack = 0
	f.rig.mu.Unlock()
	for ctx.Err() == nil {
		select {
		case <-f.due:
		case <-time.After(table.ReportInterval):
		}
		f.rig.mu.Lock()
		report := &table.Report{Ack: f.ack, Uses: []table.Use{{
			Function: functionKey, Demand: f.demand, Peak: f.peak, InFlight: maps.Clone(f.inFlight), Unfit: maps.Clone(f.spent),
		}}}
		f.peak = f.demand
		f.rig.mu.Unlock()
		_ = stream.Send(report)
	}
}

// call holds an instance for a while, and returns it.
func (f *fakeRouter) call(duration time.Duration) (*fakeInstance, error) {
	mu := &f.rig.mu
	mu.Lock()
	defer mu.Unlock()
	pause := func(d time.Duration) { mu.Unlock(); time.Sleep(d); mu.Lock() }
	if f.inFlight == nil {
		f.inFlight, f.spent = map[string]int{}, map[string]table.Fault{}
	}
	f.demand++
	f.peak = max(f.peak, f.demand)
	defer func() { f.demand--; f.nudge() }()
	for waited := 0; waited < 100_000; waited++ {
		if f.entry == nil {
			return nil, errors.New("no such function")
		} else if len(f.entry.Instances) == 0 && f.entry.Problem != "" {
			return nil, errors.New(f.entry.Problem)
		}
		if i, once := f.free(), f.entry.OnceOnly; i != nil {
			i.inFlight++
			f.inFlight[i.ID]++
			pause(duration)
			i.inFlight--
			f.inFlight[i.ID]--
			if once {
				f.spent[i.ID] = table.Spent
			}
			return i, nil
		}
		if waited == 0 {
			f.nudge()
		}
		pause(20 * time.Millisecond)
	}
	return nil, errors.New("starved")
}

func (f *fakeRouter) free() *fakeInstance {
	for _, listed := range f.entry.Instances {
		i := f.rig.running[listed.ID]
		mine := listed.Router == "" || listed.Router == f.name
		if i != nil && mine && f.inFlight[i.ID] < f.entry.RequestsPerInstance && f.spent[i.ID] == "" {
			return i
		}
	}
	return nil
}
