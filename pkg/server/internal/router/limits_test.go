package router

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"fission.local/fission/pkg/server/internal/table"
)

// leaveDuring makes a call, and hangs up once the function has signalled that it runs.
func (r *rig) leaveDuring(running <-chan struct{}) {
	ctx, cancel := context.WithCancel(r.Context())
	go func() { <-running; cancel() }()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, r.public.URL+byName, nil)
	if response, err := r.public.Client().Do(request); err == nil {
		response.Body.Close()
		r.Errorf("the call was answered with %s", response.Status)
	}
}

func unfit(report *table.Report) bool { return len(report.Uses) == 1 && len(report.Uses[0].Unfit) == 1 }
func idle(report *table.Report) bool  { return len(report.Uses) == 0 }

func demand(count int) func(*table.Report) bool {
	return func(report *table.Report) bool { return len(report.Uses) == 1 && report.Uses[0].Demand == count }
}

func TestAHugeResponseHeaderIsRefusedByItsLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.publish(entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Large", strings.Repeat("x", map[string]int{"/huge": 4 << 20, "/": 100 << 10}[r.URL.Path]))
		_, _ = w.Write(make([]byte, 2<<20))
	})))
	r.want(fmt.Sprintf("%.100s", r.do("GET", byName+"/huge", nil)),
		"502 the headers of the function's answer are larger than the limit of 1 MiB")
	for range 12 { // The limit is for each answer on a connection, and not for its body.
		r.want(len(r.do("GET", byName, nil).body), fmt.Sprint(2<<20))
	}
}

func TestAStuckInstanceIsGivenUpThoughItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	r, running := newRig(t), make(chan struct{})
	f := entry("fn", r.listen(func(http.ResponseWriter, *http.Request) { close(running); <-t.Context().Done() }))
	f.Timeout = 2 * time.Second
	r.publish(f)
	r.leaveDuring(running)
	r.await("gives up on the instance", unfit)
}

func TestAFunctionLearnsThatItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	r, running := newRig(t), make(chan struct{})
	f := entry("fn", r.listen(func(_ http.ResponseWriter, r *http.Request) { close(running); <-r.Context().Done() }))
	f.Timeout = time.Hour
	r.publish(f)
	r.leaveDuring(running)
	r.await("shows the call", func(report *table.Report) bool { return len(report.Calls) == 1 || idle(report) })
	r.await("shows nothing in flight or unfit", idle)
}

func TestACallKeepsItsPlaceUntilItEndsThoughItsCallerHasLeft(t *testing.T) {
	t.Parallel()
	r, running, finish := newRig(t), make(chan struct{}, 2), make(chan struct{})
	var inFlight atomic.Int32
	f := entry("fn", r.listen(func(w http.ResponseWriter, _ *http.Request) {
		defer inFlight.Add(-1)
		count := inFlight.Add(1)
		running <- struct{}{}
		select {
		case <-finish:
		case <-t.Context().Done():
		}
		fmt.Fprint(w, count)
	}))
	f.RequestsPerInstance = 1
	r.publish(f)
	r.leaveDuring(running)
	answered := make(chan answer, 1)
	go func() { answered <- r.do("GET", byName, nil) }()
	r.await("has one call running and one waiting", func(report *table.Report) bool {
		return demand(2)(report) || inFlight.Load() == 2
	})
	close(finish)
	r.want(<-answered, "200 1")
}

func TestACallerThatStopsReadingLosesItsPlaceAtTheTimeout(t *testing.T) {
	t.Parallel()
	r, ended := newRig(t), make(chan struct{})
	f := entry("fn", r.listen(func(w http.ResponseWriter, _ *http.Request) {
		defer close(ended)
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 1<<20))
		}
	}))
	f.Timeout = time.Second
	r.publish(f)
	conn, err := net.Dial("tcp", r.public.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_, _ = io.WriteString(conn, "GET "+byName+" HTTP/1.1\r\nHost: localhost\r\n\r\n")
	select {
	case <-ended:
	case <-time.After(stallTimeout / 2):
		t.Fatal("the call is still in flight")
	}
	r.await("shows nothing in flight or unfit", idle)
}

func TestAnInstanceServesAfterATimeoutWhileNoExecutorCanReplaceIt(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	f := entry("fn", r.listen(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-r.Context().Done()
		}
		fmt.Fprint(w, "quick")
	}))
	f.Timeout, f.StartTimeout = 2*time.Second, 20*time.Second
	r.publish(f)
	r.want(r.do("GET", byName+"/slow", nil), "504")
	answered := make(chan answer, 1)
	go func() { answered <- r.do("GET", byName, nil) }()
	r.await("has a call waiting for a new instance", func(report *table.Report) bool {
		return unfit(report) && demand(1)(report)
	})
	r.stream.Close()
	r.want(<-answered, "200 quick")
	r.want(r.do("GET", byName+"/slow", nil), "504")
	r.want(r.do("GET", byName, nil), "200 quick")
}
