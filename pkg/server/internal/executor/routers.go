package executor

import (
	"context"
	"maps"
	"math"
	"net/http"
	"slices"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/driver"
	"fission.local/fission/pkg/server/internal/table"
)

// backlog bounds the updates queued for one router. One that falls further behind is
// disconnected, and starts again with a whole table.
const backlog = 4096

// routers is every router that may be sending requests: those connected, and those
// that the driver sees receiving traffic although they are not.
type routers struct {
	byName   map[string]*router
	expected []string
	seq      uint64       // Of the last update.
	next     table.Update // What has changed since.
	announce bool         // Send the next update even if it is empty.
}

type router struct {
	stream  *table.ExecutorEnd // Nil while it is not connected.
	updates chan *table.Update
	ack     uint64
	uses    map[driver.Key]table.Use
}

func (rs *routers) expect(names []string) {
	rs.expected = names
	maps.DeleteFunc(rs.byName, func(name string, r *router) bool { return r.stream == nil && !slices.Contains(names, name) })
	for _, name := range names {
		if rs.byName[name] == nil {
			rs.byName[name] = &router{}
		}
	}
}

func (rs *routers) died(instance, cause string) {
	if rs.next.Died == nil {
		rs.next.Died = map[string]string{}
	}
	rs.next.Died[instance] = cause
}

func (rs *routers) publish(listRequests bool) {
	update := rs.next
	changes := len(update.Functions) + len(update.Routes) + len(update.RemovedFunctions) + len(update.RemovedRoutes) + len(update.Died)
	if changes == 0 && !rs.announce {
		return
	}
	rs.seq++
	rs.next, rs.announce = table.Update{}, false
	update.Seq, update.ListRequests = rs.seq, listRequests
	for _, r := range rs.byName {
		if r.stream == nil {
			continue
		}
		select {
		case r.updates <- &update:
		default:
			r.stream.Close()
		}
	}
}

// acknowledged is the last update that every router has applied.
func (rs *routers) acknowledged() uint64 {
	least := uint64(math.MaxUint64)
	for _, r := range rs.byName {
		least = min(least, r.ack)
	}
	return least
}

// usage is what all the routers together are doing with one function.
type usage struct {
	// The demands leave out requests in retiring instances, which need no other.
	demand, peak   int
	demandByRouter map[string]int
	inFlight       map[string]int
	unfit          map[string]table.Fault
}

func (rs *routers) usage(f *function) usage {
	total := usage{demandByRouter: map[string]int{}, inFlight: map[string]int{}, unfit: map[string]table.Fault{}}
	for name, r := range rs.byName {
		use := r.uses[f.key]
		for _, i := range f.instances {
			count := use.InFlight[i.ID]
			total.inFlight[i.ID] += count
			if i.state == retiring {
				use.Demand, use.Peak = use.Demand-count, use.Peak-count
			}
		}
		maps.Copy(total.unfit, use.Unfit)
		total.demandByRouter[name] = use.Demand
		total.demand += use.Demand
		total.peak += use.Peak
	}
	return total
}

func (f *function) instancesFor(requests int) int {
	if requests == 0 {
		return 0
	}
	return min((requests-1)/f.load.RequestsPerInstance+1, f.load.Function.Spec.MaxInstances())
}

// ServeRouter keeps one router's table current, and takes in its reports, until the
// stream breaks or ctx ends.
func (e *Executor) ServeRouter(ctx context.Context, name string, stream *table.ExecutorEnd) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, stream.Close)
	r := &router{stream: stream, updates: make(chan *table.Update, backlog)}
	select {
	case <-e.ready: // An earlier table would lack instances that are serving.
	case <-ctx.Done():
		return
	}
	e.post(func() { e.connect(name, r) })
	defer e.post(func() { e.disconnect(name, r) })
	go func() {
		defer cancel()
		for {
			select {
			case update := <-r.updates:
				if stream.Send(update) != nil {
					return
				}
			case <-ctx.Done():
				return
			case <-e.stopped:
				return
			}
		}
	}()
	for {
		report, err := stream.Receive()
		if err != nil || !e.do(func() { e.takeReport(r, report) }) {
			return
		}
	}
}

func (e *Executor) connect(name string, r *router) {
	if earlier := e.routers.byName[name]; earlier != nil && earlier.stream != nil {
		earlier.stream.Close()
	}
	e.routers.byName[name] = r
	whole := &table.Update{Seq: e.routers.seq, Full: true, ListRequests: len(e.listeners) > 0, Routes: e.servedRoutes()}
	for _, f := range e.functions {
		if f.entry != nil {
			whole.Functions = append(whole.Functions, f.entry)
		}
	}
	r.updates <- whole
}

func (e *Executor) disconnect(name string, r *router) {
	e.takeReport(r, &table.Report{})
	if e.routers.byName[name] == r {
		delete(e.routers.byName, name)
		e.routers.expect(e.routers.expected)
	}
}

func (e *Executor) takeReport(r *router, report *table.Report) {
	if r.ack != report.Ack {
		r.ack = report.Ack
		e.touchDraining()
	}
	earlier := r.uses
	r.uses = map[driver.Key]table.Use{}
	for _, use := range report.Uses {
		r.uses[driver.Key(use.Function)] = joined(use, r.uses[driver.Key(use.Function)])
	}
	for _, uses := range []map[driver.Key]table.Use{earlier, r.uses} {
		for key := range uses {
			if f := e.functions[key]; f != nil {
				e.touch(f)
				e.changed.Raise()
			}
		}
	}
	for _, calls := range report.Calls {
		if f := e.functions[driver.Key{Namespace: calls.Namespace, Name: calls.Function}]; f != nil {
			f.addCalls(calls)
		}
	}
	e.tellListeners(report.Requests)
}

// joined adds up two uses of one name. A router reports two when a function has left its
// table and come back while requests were in flight.
func joined(use, other table.Use) table.Use {
	use.Demand, use.Peak = use.Demand+other.Demand, use.Peak+other.Peak
	for id, count := range other.InFlight {
		if use.InFlight == nil {
			use.InFlight = map[string]int{}
		}
		use.InFlight[id] += count
	}
	if use.Unfit == nil {
		use.Unfit = other.Unfit
	} else {
		maps.Copy(use.Unfit, other.Unfit)
	}
	return use
}

func (f *function) addCalls(more api.Calls) {
	if more.Requests > more.ServerErrors {
		f.crashes = 0
	}
	total := f.calls[more.Route]
	if total == nil {
		if f.calls == nil {
			f.calls = map[string]*api.Calls{}
		}
		f.calls[more.Route] = &more
		return
	}
	total.Requests += more.Requests
	total.ClientErrors += more.ClientErrors
	total.ServerErrors += more.ServerErrors
	total.ColdStarts += more.ColdStarts
	total.Seconds += more.Seconds
}

func (e *Executor) serveTable(w http.ResponseWriter, r *http.Request) error {
	name, stream, err := table.Accept(w, r)
	if err == nil {
		e.ServeRouter(context.WithoutCancel(r.Context()), name, stream)
	}
	return err
}
