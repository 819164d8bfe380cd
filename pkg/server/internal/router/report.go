package router

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

const (
	// reportGap spaces out the reports of a function whose requests keep having to wait.
	reportGap = 500 * time.Microsecond
	// maxListed bounds the requests in one report.
	maxListed = 200
)

// reporter tells the executor how functions are being used.
type reporter struct {
	applied      atomic.Uint64 // The last update.
	connected    atomic.Bool
	listRequests atomic.Bool
	issuers      func() map[string]string
	due          chan struct{} // Something cannot wait for the interval.
	woken        chan struct{} // A function has become active.

	mu       sync.Mutex // Taken after a function's.
	active   map[*function]struct{}
	requests []api.Request
	tried    []table.TrialResult
}

func wake(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

func (r *reporter) reportNow() { wake(r.due) }

func (r *reporter) add(f *function) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.active[f] = struct{}{}
	wake(r.woken)
}

func (r *reporter) remove(f *function) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.active, f)
}

func (r *reporter) activeFunctions() []*function {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.active))
}

func (r *reporter) addRequest(request api.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.requests) == 0 {
		time.AfterFunc(20*time.Millisecond, r.reportNow)
	}
	if len(r.requests) < maxListed {
		r.requests = append(r.requests, request)
	}
}

// run reports until ctx ends or the stream breaks: at intervals while any function is
// active, and at once when asked to.
func (r *reporter) run(ctx context.Context, stream *table.RouterEnd) {
	var tick <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.woken:
			if tick == nil {
				tick = time.After(table.ReportInterval)
			}
			continue
		case <-tick:
		case <-r.due:
		}
		report := r.collect()
		if stream.Send(report) != nil {
			return
		}
		tick = nil
		if len(report.Uses) > 0 {
			tick = time.After(table.ReportInterval)
		}
		if len(report.Calls) > 0 {
			time.Sleep(reportGap)
		}
	}
}

func (r *reporter) collect() *table.Report {
	// The number is read first: the report may be newer than that update, but never older.
	report := &table.Report{Ack: r.applied.Load(), Issuers: r.issuers()}
	for _, f := range r.activeFunctions() {
		f.describe(report)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	report.Requests, r.requests = r.requests, nil
	report.Tried, r.tried = r.tried, nil
	return report
}

func (f *function) describe(report *table.Report) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use := table.Use{
		Function: f.key, Demand: f.demand, Peak: f.peak, InFlight: map[string]int{}, Unfit: map[string]table.Fault{},
	}
	for _, i := range slices.Concat(f.instances, f.withdrawn) {
		if i.inFlight > 0 {
			use.InFlight[i.id] = i.inFlight
		}
		if i.fault != "" {
			use.Unfit[i.id] = i.fault
		}
	}
	report.Uses = append(report.Uses, use)
	for _, calls := range f.calls {
		report.Calls = append(report.Calls, *calls)
	}
	if f.timing.Latencies != nil {
		report.Timings = append(report.Timings, f.timing)
	}
	f.calls, f.timing, f.peak = nil, table.Timing{}, f.demand
	if f.demand == 0 && len(use.Unfit) == 0 {
		f.active = false
		f.reporter.remove(f)
	}
}

func (f *function) count(c *call, took time.Duration) {
	route, status := c.routeName(), c.status
	f.mu.Lock()
	defer f.mu.Unlock()
	calls := f.calls[route]
	if calls == nil {
		if f.calls == nil {
			f.calls = map[string]*api.Calls{}
		}
		calls = &api.Calls{Namespace: f.key.Namespace, Function: f.key.Name, Route: route}
		f.calls[route] = calls
	}
	calls.Requests++
	calls.Seconds += took.Seconds()
	if f.timing.Latencies == nil {
		f.timing = table.Timing{Function: f.key, Latencies: table.Latencies{}}
	}
	f.timing.Latencies.Add(took)
	if c.cold {
		calls.ColdStarts++
	}
	if status >= http.StatusInternalServerError {
		calls.ServerErrors++
		f.timing.LastFailure = c.id
	} else if status >= http.StatusBadRequest && status != statusCallerLeft {
		calls.ClientErrors++
	}
	f.activate()
}
