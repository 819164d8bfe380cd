package router

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"fission.local/fission/pkg/server/api"
	"fission.local/fission/pkg/server/internal/table"
)

// function shares one function's instances out among its requests.
type function struct {
	key       table.Key
	reporter  *reporter
	sampling  sampling
	accepting atomic.Int64 // The asynchronous calls that are being read or stored.
	private   atomic.Bool  // As in the entry.

	mu        sync.Mutex // Guards the rest, and the counts in the instances.
	entry     *table.Function
	identity  string // The header lines that name the function.
	instances []*instance
	withdrawn []*instance // No longer in the table, but with requests in flight.
	// Callers wait in one queue and background work in another, each in order of arrival.
	waiting, waitingBackground []chan grant
	backgroundInFlight         int
	turn                       int // Where the search for an instance starts.
	demand                     int
	peak                       int
	calls                      map[string]*api.Calls // By route, since the last report.
	timing                     table.Timing          // Likewise.
	active                     bool                  // Whether the reporter lists the function.
}

// grant is a slot for one request in an instance, or why there is none. For a site it has only the entry.
type grant struct {
	instance   *instance
	entry      *table.Function
	identity   string
	background bool
	cold       bool // The request was waiting when the instance came, and got one of its first slots.
	failure    *failure
}

// update applies the function's entry in the table of the router called self.
func (f *function) update(entry *table.Function, self string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	name, _, _ := strings.Cut(entry.Key.Name, "@")
	f.entry = entry
	f.private.Store(entry.Private)
	f.identity = "X-Fission-Function-Name: " + name + "\r\nX-Fission-Function-Namespace: " + entry.Key.Namespace +
		"\r\nX-Fission-Function-Uid: " + entry.UID +
		"\r\nX-Fission-Function-Resourceversion: " + entry.ResourceVersion + "\r\n"

	known := map[string]*instance{}
	for _, i := range slices.Concat(f.instances, f.withdrawn) {
		known[i.id] = i
	}
	f.instances, f.withdrawn = nil, nil
	var started []*instance
	for _, listed := range entry.Instances {
		if listed.Router != "" && listed.Router != self {
			continue
		}
		i := known[listed.ID]
		if i == nil {
			i = newInstance(listed)
			i.command = newCommand(listed, entry.UID, i.dial)
			started = append(started, i)
		}
		delete(known, listed.ID)
		f.instances = append(f.instances, i)
	}
	for _, i := range known {
		if i.inFlight > 0 {
			f.withdrawn = append(f.withdrawn, i)
			i.hurry(entry)
		} else {
			i.closeIdle()
		}
	}
	f.dispatch(started...)
}

func tooManyWaiting(limit int) *failure {
	message := fmt.Sprintf("%d requests are waiting for this function already, which is the limit "+
		"(--max-waiting-requests)", limit)
	return &failure{status: http.StatusTooManyRequests, message: message}
}

func (f *function) queue(background bool) *[]chan grant {
	if background {
		return &f.waitingBackground
	}
	return &f.waiting
}

// acquire waits for a slot in an instance. Cold is set if the function had none, or the wait was for one to start.
func (f *function) acquire(ctx context.Context, maxWaiting int, background bool, c *call) (g grant, cold bool) {
	f.mu.Lock()
	cold, entry, queue := len(f.instances) == 0, f.entry, f.queue(background)
	if entry.Site != nil {
		f.mu.Unlock()
		return grant{entry: entry}, false
	}
	if len(*queue) >= maxWaiting {
		f.mu.Unlock()
		return grant{failure: tooManyWaiting(maxWaiting)}, cold
	}
	f.addDemand(1)
	if len(*queue) == 0 {
		if g, ok := f.take(background, c.stickyKey(entry.Sticky)); ok {
			f.mu.Unlock()
			return g, cold
		}
	}
	granted := make(chan grant, 1)
	*queue = append(*queue, granted)
	f.mu.Unlock()
	f.reporter.reportNow()

	timeout := time.NewTimer(entry.StartTimeout)
	defer timeout.Stop()
	select {
	case g := <-granted:
		return g, cold || g.cold
	case <-ctx.Done():
		return f.abandon(queue, granted, callerLeft), cold
	case <-timeout.C:
		message := fmt.Sprintf("no instance of the function was free within %s (--specializationtimeout)", entry.StartTimeout)
		return f.abandon(queue, granted, &failure{status: http.StatusGatewayTimeout, message: message}), cold
	}
}

// abandon leaves the queue, unless a grant has come just in time.
func (f *function) abandon(queue *[]chan grant, granted chan grant, why *failure) grant {
	f.mu.Lock()
	defer f.mu.Unlock()
	at := slices.Index(*queue, granted)
	if at < 0 {
		return <-granted
	}
	*queue = slices.Delete(*queue, at, at+1)
	f.addDemand(-1)
	return grant{failure: &failure{why.status, why.message, f.entry.Delay}}
}

// take gives a waiting request an instance, or the reason why there will be none. It fails if the request must wait.
func (f *function) take(background bool, stickyKey string) (g grant, ok bool) {
	if f.entry.Site != nil {
		f.addDemand(-1)
		return grant{entry: f.entry}, true
	}
	if len(f.instances) == 0 && f.entry.Problem != "" {
		f.addDemand(-1)
		return grant{failure: &failure{http.StatusInternalServerError, "the function cannot start", f.entry.Problem}}, true
	}
	if background && (len(f.waiting) > 0 || f.backgroundInFlight >= backgroundShare(f.entry)) {
		return grant{}, false
	}
	least := f.stickiest(stickyKey)
	if least == nil {
		least = f.leastBusy("")
	}
	if least == nil && !f.entry.OnceOnly && !f.reporter.connected.Load() {
		// An instance in which a request timed out may well be healthy, and no other can be had without the executor.
		least = f.leastBusy(table.TimedOut)
	}
	if least == nil {
		return grant{}, false
	}
	least.inFlight++
	if background {
		f.backgroundInFlight++
	}
	return grant{instance: least, entry: f.entry, identity: f.identity, background: background}, true
}

// leastBusy chooses among the instances that have a free slot and this fault.
func (f *function) leastBusy(fault table.Fault) (least *instance) {
	f.turn++
	for offset := range f.instances {
		i := f.instances[(f.turn+offset)%len(f.instances)]
		if i.fault == fault && i.inFlight < f.entry.RequestsPerInstance && (least == nil || i.inFlight < least.inFlight) {
			least = i
			if i.inFlight == 0 {
				break
			}
		}
	}
	return least
}

// backgroundShare is the most background requests in flight. It leaves callers a quarter
// of what the function can take at its largest, unless that is a single request.
func backgroundShare(entry *table.Function) int {
	const plenty = 1 << 15
	capacity := min(entry.MaxInstances, plenty) * min(entry.RequestsPerInstance, plenty)
	return max(capacity*3/4, 1)
}

// dispatch gives the free slots to the requests that wait. Some instances may have just started.
func (f *function) dispatch(started ...*instance) {
	for _, background := range [...]bool{false, true} {
		for queue := f.queue(background); len(*queue) > 0; *queue = (*queue)[1:] {
			g, ok := f.take(background, "")
			if !ok {
				break
			}
			g.cold = slices.Contains(started, g.instance)
			(*queue)[0] <- g
		}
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
	if g.background {
		f.backgroundInFlight--
	}
	if i.fault == "" || fault == table.Unreachable {
		i.fault = fault
	}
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

// recordDeaths tells the requests in flight in instances that have died why they did.
func (f *function) recordDeaths(causes map[string]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, i := range slices.Concat(f.instances, f.withdrawn) {
		if cause, died := causes[i.id]; died {
			i.die(cause)
		}
	}
}
