package executor

import (
	"maps"
	"math"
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
	login    *table.Login
	trials   []*trial
	// While there are listeners, the routers list every request.
	listeners map[chan api.Request]struct{}
}

type router struct {
	stream  *table.ExecutorEnd // Nil while it is not connected.
	updates chan *table.Update
	ack     uint64
	issuers map[string]string
	uses    map[driver.Key]table.Use
}

func (rs *routers) expect(names []string) {
	rs.expected = names
	maps.DeleteFunc(rs.byName, func(name string, r *router) bool {
		return r.stream == nil && !slices.Contains(names, name)
	})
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

func (rs *routers) publish() {
	rs.decideTrials()
	update := rs.next
	changes := len(update.Functions) + len(update.RemovedFunctions) + len(update.Died) +
		len(update.Routes) + len(update.RemovedRoutes)
	if changes == 0 && !rs.announce {
		return
	}
	rs.seq++
	rs.next, rs.announce = table.Update{}, false
	update.Seq, update.ListRequests, update.Login = rs.seq, len(rs.listeners) > 0, rs.login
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

// behind names the routers that have not applied an update.
func (rs *routers) behind(seq uint64) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(rs.byName)), func(name string) bool {
		return rs.byName[name].ack >= seq
	})
}

func (rs *routers) tellListeners(requests []api.Request) {
	for listener := range rs.listeners {
		for _, request := range requests {
			select {
			case listener <- request:
			default:
			}
		}
	}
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

// usesByFunction indexes a report.
func usesByFunction(report *table.Report) map[driver.Key]table.Use {
	uses := map[driver.Key]table.Use{}
	for _, use := range report.Uses {
		uses[driver.Key(use.Function)] = joined(use, uses[driver.Key(use.Function)])
	}
	return uses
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
