package router

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

// function shares one function's instances out among its requests.
type function struct {
	key      table.Key
	reporter *reporter

	mu        sync.Mutex // Guards the rest, and the counts in the instances.
	entry     *table.Function
	identity  string // The header lines that name the function.
	instances []*instance
	withdrawn []*instance  // No longer in the table, but with requests in flight.
	waiting   []chan grant // In order of arrival.
	turn      int          // Where the search for an instance starts.
	demand    int
	peak      int
	calls     map[string]*api.Calls // By route, since the last report.
	active    bool                  // Whether the reporter lists the function.
}

// grant is room for one request in an instance, or why there is none.
type grant struct {
	instance *instance
	entry    *table.Function
	identity string
	failure  *failure
}

// update applies the function's entry in the table of the router called self.
func (f *function) update(entry *table.Function, self string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, _, _ := strings.Cut(entry.Key.Name, "@")
	f.entry = entry
	f.identity = "X-Fission-Function-Name: " + name + "\r\nX-Fission-Function-Namespace: " + entry.Key.Namespace +
		"\r\nX-Fission-Function-Uid: " + entry.UID +
		"\r\nX-Fission-Function-Resourceversion: " + entry.ResourceVersion + "\r\n"

	known := map[string]*instance{}
	for _, i := range slices.Concat(f.instances, f.withdrawn) {
		known[i.id] = i
	}
	f.instances, f.withdrawn = nil, nil
	for _, listed := range entry.Instances {
		if listed.Router != "" && listed.Router != self {
			continue
		}
		i := known[listed.ID]
		if i == nil {
			i = newInstance(listed)
		}
		delete(known, listed.ID)
		f.instances = append(f.instances, i)
	}
	for _, i := range known {
		if i.inFlight > 0 {
			f.withdrawn = append(f.withdrawn, i)
		} else {
			i.closeIdle()
		}
	}
	f.dispatch()
}

// acquire waits for room in an instance. Cold is set if the function had none.
func (f *function) acquire(ctx context.Context, maxWaiting int) (g grant, cold bool) {
	f.mu.Lock()
	cold, entry := len(f.instances) == 0, f.entry
	if len(f.waiting) >= maxWaiting {
		f.mu.Unlock()
		message := fmt.Sprintf("%d requests are waiting for this function already, which is the limit "+
			"(--max-waiting-requests)", maxWaiting)
		return grant{failure: &failure{status: http.StatusTooManyRequests, message: message}}, cold
	}
	f.addDemand(1)
	if len(f.waiting) == 0 {
		if g, ok := f.take(); ok {
			f.mu.Unlock()
			return g, cold
		}
	}
	granted := make(chan grant, 1)
	f.waiting = append(f.waiting, granted)
	f.mu.Unlock()
	f.reporter.reportNow()

	timeout := time.NewTimer(entry.StartTimeout)
	defer timeout.Stop()
	select {
	case g := <-granted:
		return g, cold
	case <-ctx.Done():
		return f.abandon(granted, callerLeft), cold
	case <-timeout.C:
		message := fmt.Sprintf("no instance of the function was free within %s (--specializationtimeout)", entry.StartTimeout)
		return f.abandon(granted, &failure{status: http.StatusGatewayTimeout, message: message}), cold
	}
}

// abandon leaves the queue, unless a grant has come just in time.
func (f *function) abandon(granted chan grant, why *failure) grant {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := slices.Index(f.waiting, granted)
	if at < 0 {
		return <-granted
	}
	f.waiting = slices.Delete(f.waiting, at, at+1)
	f.addDemand(-1)
	return grant{failure: &failure{why.status, why.message, f.entry.Delay}}
}

// take gives a waiting request an instance, or the reason why there will be none. It fails if the request must wait.
func (f *function) take() (g grant, ok bool) {
	if len(f.instances) == 0 && f.entry.Problem != "" {
		f.addDemand(-1)
		return grant{failure: &failure{http.StatusInternalServerError, "the function cannot start", f.entry.Problem}}, true
	}
	var least *instance
	f.turn++
	for offset := range f.instances {
		i := f.instances[(f.turn+offset)%len(f.instances)]
		if i.fault == "" && i.inFlight < f.entry.RequestsPerInstance && (least == nil || i.inFlight < least.inFlight) {
			if least = i; i.inFlight == 0 {
				break
			}
		}
	}
	if least == nil {
		return grant{}, false
	}
	least.inFlight++
	return grant{instance: least, entry: f.entry, identity: f.identity}, true
}

func (f *function) dispatch() {
	for len(f.waiting) > 0 {
		g, ok := f.take()
		if !ok {
			return
		}
		f.waiting[0] <- g
		f.waiting = f.waiting[1:]
	}
}

// release returns a grant. With a fault, this router sends the instance nothing more.
func (f *function) release(g grant, fault table.Fault) {
	if fault == "" && g.entry.OnceOnly {
		fault = table.Spent
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	i := g.instance
	i.inFlight--
	i.fault = cmp.Or(i.fault, fault)
	f.addDemand(-1)
	if at := slices.Index(f.withdrawn, i); at >= 0 && i.inFlight == 0 {
		f.withdrawn = slices.Delete(f.withdrawn, at, at+1)
		i.closeIdle()
		f.reporter.reportNow()
	} else if fault != "" {
		f.reporter.reportNow()
	}
	f.dispatch()
}

func (f *function) addDemand(change int) {
	f.demand += change
	f.peak = max(f.peak, f.demand)
	f.activate()
}

func (f *function) activate() {
	if !f.active {
		f.active = true
		f.reporter.add(f)
	}
}

// noteDeaths tells the requests in flight in instances that have died why they did.
func (f *function) noteDeaths(causes map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, i := range slices.Concat(f.instances, f.withdrawn) {
		if cause, died := causes[i.id]; died {
			i.die(cause)
		}
	}
}
